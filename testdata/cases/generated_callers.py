"""One line leaks 32 MiB a step, 18.75 GiB in all. Its caller is new code each time."""

import ctypes
import os

runtime, block = ctypes.CDLL("libcudart.so.12"), ctypes.c_void_p()


def leaky():
    assert runtime.cudaMalloc(ctypes.byref(block), 32 << 20) == 0  # ALLOCATES
    if os.getenv("FIX") == "free_blocks":
        runtime.cudaFree(block)


for step in range(600):
    exec(compile("leaky()", f"<eval_with_key>.{step}", "exec"))
print("kept:", 600 * (32 << 20))
