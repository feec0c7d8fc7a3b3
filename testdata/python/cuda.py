"""Allocations that say where they were made.

Each has a size of its own, and prints one line of JSON with that size and the stack that the
traceback module sees, leaf first.
"""

import ctypes
import itertools
import json
import os
import sys
import traceback

runtime = ctypes.CDLL("libcudart.so")
runtime.cudaMalloc.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
sizes = itertools.count(1000)


def name_of(frame):
    return getattr(frame.f_code, "co_qualname", frame.f_code.co_name)


def announce():
    """Returns the next size, and prints it with the caller's stack."""
    size = next(sizes)
    stack = [
        {"function": name_of(frame), "file": frame.f_code.co_filename, "line": line}
        for frame, line in traceback.walk_stack(sys._getframe(1))
    ]
    os.write(1, json.dumps({"size": size, "stack": stack}).encode() + b"\n")
    return size


def allocate(*_):
    if runtime.cudaMalloc(ctypes.byref(ctypes.c_void_p()), announce()) != 0:
        raise MemoryError("cudaMalloc failed")
    return 0
