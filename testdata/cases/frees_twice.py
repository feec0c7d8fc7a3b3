"""Each step frees its buffer, and a clean-up frees the same pointer again.

Truth: CUDA refuses the second free.
"""

import ctypes
import os

runtime, pointer = ctypes.CDLL("libcudart.so.12"), ctypes.c_void_p()
for _ in range(5):
    runtime.cudaMalloc(ctypes.byref(pointer), 1 << 20)
    runtime.cudaFree(pointer)
    if os.getenv("FIX") != "check_freed_pointer":
        runtime.cudaFree(pointer)  # ALLOCATES nothing, but this is the line to name
