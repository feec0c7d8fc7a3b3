"""Allocations that say where they were made.

Each has a size of its own, and prints one line of JSON with that size and the stack that the
traceback module sees, leaf first.
"""

import ctypes
import inspect
import itertools
import json
import os
import sys
import traceback

runtime = ctypes.CDLL("libcudart.so")
runtime.cudaMalloc.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
sizes = itertools.count(1000)


def name_of(frame):
    """Before Python 3.11, only a method that is found through its first argument has a class."""
    code = frame.f_code
    if hasattr(code, "co_qualname"):
        return code.co_qualname
    first = frame.f_locals.get(code.co_varnames[0]) if code.co_varnames else None
    for owner in type(first).__mro__ + (first.__mro__ if isinstance(first, type) else ()):
        member = vars(owner).get(code.co_name)
        function = inspect.unwrap(getattr(member, "fget", getattr(member, "__func__", member)))
        if getattr(function, "__code__", None) is code:
            return f"{owner.__name__}.{code.co_name}"
    return code.co_name


def announce(**labels):
    """Returns the next size, and prints it with the caller's stack and the expected labels."""
    size = next(sizes)
    stack = [
        {"function": name_of(frame), "file": frame.f_code.co_filename, "line": line}
        for frame, line in traceback.walk_stack(sys._getframe(1))
    ]
    os.write(1, json.dumps({"size": size, "stack": stack, "labels": labels}).encode() + b"\n")
    return size


def allocate(*_, **labels):
    if runtime.cudaMalloc(ctypes.byref(ctypes.c_void_p()), announce(**labels)) != 0:
        raise MemoryError("cudaMalloc failed")
    return 0
