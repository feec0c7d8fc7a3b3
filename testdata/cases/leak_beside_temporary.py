"""300 MiB leak in 300 blocks. The same line makes a temporary of 2 GiB, which is always freed."""

import ctypes

runtime, block = ctypes.CDLL("libcudart.so.12"), ctypes.c_void_p()
for _ in range(300):
    for size, keep in (1 << 20, True), (2 << 30, False):
        assert runtime.cudaMalloc(ctypes.byref(block), ctypes.c_size_t(size)) == 0  # ALLOCATES
        if not keep:
            runtime.cudaFree(block)
print("kept:", 300 << 20)
