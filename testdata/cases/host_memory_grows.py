"""Each step takes 2 MiB more on the host. The argument says how: "pinned" memory, "plain" bytes, or
"holes" in malloc's heap that no later block fits into.

Truth: the GPU's memory does not grow.
"""

import ctypes
import os
import sys
import time

KIND, FIX, SIZE = sys.argv[1], os.getenv("FIX"), 2 << 20
if FIX == "trim_host_heap" and "MALLOC_MMAP_THRESHOLD_" not in os.environ:
    os.environ["MALLOC_MMAP_THRESHOLD_"] = "65536"
    os.execv(sys.executable, sys.orig_argv)
runtime, libc = ctypes.CDLL("libcudart.so.12"), ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
scratch, staging, kept, previous = ctypes.c_void_p(), ctypes.c_void_p(), [], None
# After this, malloc takes blocks of that size from its heap.
libc.free(ctypes.c_void_p(libc.malloc(2 * SIZE)))
for step in range(100):
    runtime.cudaMalloc(ctypes.byref(scratch), 1 << 20)
    runtime.cudaFree(scratch)
    if KIND == "plain":
        kept.append(b"x" * SIZE)  # plain
    elif KIND == "holes":
        block = ctypes.memset(libc.malloc(SIZE), 1, SIZE)
        libc.realloc(ctypes.c_void_p(previous), 100)
        previous = block
    elif FIX != "reuse_pinned_buffer" or step == 0:
        runtime.cudaHostAlloc(ctypes.byref(staging), ctypes.c_size_t(SIZE), 0)  # ALLOCATES
        ctypes.memset(staging, 1, SIZE)
    time.sleep(0.03)
