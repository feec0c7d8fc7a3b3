"""Each step raises the kernels' stack size, while the program allocates and frees without a pause.

Truth: the driver takes 2 MiB more at each step, outside any allocation.
"""

import ctypes
import os
import time

STEPS, STACK_SIZE = 120, 0
runtime, driver = ctypes.CDLL("libcudart.so.12"), ctypes.CDLL("libcuda.so.1")
pointer = ctypes.c_void_p()
for step in range(STEPS):
    end = time.monotonic() + 0.03
    while time.monotonic() < end:
        runtime.cudaMalloc(ctypes.byref(pointer), 1 << 20)
        runtime.cudaFree(pointer)
    level = STEPS if os.getenv("FIX") == "reuse_driver_resources" else step
    driver.cuCtxSetLimit(STACK_SIZE, ctypes.c_size_t(1024 + 64 * level))
