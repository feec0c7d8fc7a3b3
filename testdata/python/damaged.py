"""An allocation under a code object whose name leads to no memory."""

import ctypes

from cuda import allocate, runtime


def damaged():
    runtime.cudaMalloc(ctypes.byref(ctypes.c_void_p()), 1)


words = (ctypes.c_size_t * 20).from_address(id(damaged.__code__))
name = id(getattr(damaged.__code__, "co_qualname", damaged.__code__.co_name))
index = max(i for i, word in enumerate(words) if word == name)
words[index] = 1 << 46
damaged()
words[index] = name
allocate()
