"""The program pins 256 MiB of host memory at one time, where the simulated host allows 128 MiB."""

import ctypes
import os

os.environ["CUDASIM_HOST_CAPACITY"] = "128M"
cuda = ctypes.CDLL("libcuda.so.1")
context, buffer = ctypes.c_void_p(), ctypes.c_void_p()
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)
pieces = 4 if os.getenv("FIX") == "pin_less_memory" else 1
for _ in range(pieces):
    size = ctypes.c_size_t((256 << 20) // pieces)
    if cuda.cuMemAllocHost_v2(ctypes.byref(buffer), size):  # ALLOCATES
        raise MemoryError
    cuda.cuMemFreeHost(buffer)
