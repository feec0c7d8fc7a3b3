"""Allocates from many new libraries or Python functions, as a program that compiles code does."""

import argparse
import ctypes
import pathlib
import shutil
import tempfile
import time

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("count", type=int)
parser.add_argument("--library", help="load copies of this library instead of making functions")
arguments = parser.parse_args()
runtime = ctypes.CDLL("libcudart.so")


def allocate() -> None:
    if runtime.cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(256)) != 0:
        raise MemoryError("cudaMalloc failed")


allocate()
with tempfile.TemporaryDirectory() as folder:
    copies = [pathlib.Path(folder, f"{i}.so") for i in range(arguments.count)]
    if arguments.library:
        for copy in copies:
            shutil.copy(arguments.library, copy)
    began = time.perf_counter()
    functions = []
    for copy in copies:
        if arguments.library:
            ctypes.CDLL(str(copy))
        else:
            functions.append(eval(compile("lambda: allocate()", copy, "eval")))
            functions[-1]()
    took = time.perf_counter() - began
    allocate()
print("result", took, time.process_time())
