"""A framework has 6 GiB cached when a library asks CUDA itself for 3 GiB, which fails on 8 GiB.

The argument chooses the framework: torch or jax.
"""

import ctypes
import os
import sys

GIB = 1 << 30
fix = os.getenv("FIX")
if sys.argv[1] == "torch":
    import torch

    torch.empty(6 * GIB, dtype=torch.uint8, device="cuda")  # ALLOCATES
    if fix == "empty_cache":
        torch.cuda.empty_cache()
else:
    if fix == "reserve_on_demand":
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    import numpy
    from jax._src import hardware_utils

    hardware_utils.has_visible_nvidia_gpu = lambda: True  # The simulator has no GPU.
    weights = jax.device_put(numpy.ones(1 << 20, "float32")).block_until_ready()

cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)
sys.exit(cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(3 * GIB)))
