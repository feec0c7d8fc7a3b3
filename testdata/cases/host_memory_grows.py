"""Each step keeps 2 MiB on the host: "pinned" memory, or "plain" bytes, as the argument says.

Truth: the GPU's memory does not grow.
"""

import ctypes
import os
import sys
import time

FIX, SIZE = os.getenv("FIX"), 2 << 20
runtime = ctypes.CDLL("libcudart.so.12")
scratch, staging, kept = ctypes.c_void_p(), ctypes.c_void_p(), []
for step in range(100):
    runtime.cudaMalloc(ctypes.byref(scratch), 1 << 20)
    runtime.cudaFree(scratch)
    if sys.argv[1] == "plain":
        kept.append(b"x" * SIZE)  # plain
    elif FIX != "reuse_pinned_buffer" or step == 0:
        runtime.cudaHostAlloc(ctypes.byref(staging), ctypes.c_size_t(SIZE), 0)  # ALLOCATES
        ctypes.memset(staging, 1, SIZE)
    time.sleep(0.03)
