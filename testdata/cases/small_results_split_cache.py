"""A small result stays beside each of 11 freed shards, so a request for 3 GiB fails on 8 GiB.

Only 44 MiB is in use then. The argument chooses the framework: torch, cupy or jax.
"""

import os
import sys

MIB, SHARDS = 1 << 20, 11
framework, fix = sys.argv[1], os.getenv("FIX")
if fix == "expandable_segments":
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
if fix == "async_allocator":
    os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = "cuda_async"


def torch_maker():
    import torch

    return lambda mib: torch.empty(mib * MIB, dtype=torch.uint8, device="cuda")


def cupy_maker():
    sys.path.append(os.path.join(os.path.dirname(__file__), "..", "frameworks"))
    import simulated_bindings  # noqa: F401, I001
    import cupy

    if fix == "async_allocator":
        cupy.cuda.set_allocator(cupy.cuda.MemoryAsyncPool().malloc)
    return lambda mib: cupy.empty(mib * MIB, dtype="uint8")


def jax_maker():
    import jax.numpy as jnp
    from jax._src import hardware_utils

    hardware_utils.has_visible_nvidia_gpu = lambda: True  # The simulator has no GPU.

    return lambda mib: jnp.zeros((mib, MIB), "uint8").block_until_ready()


make = {"torch": torch_maker, "cupy": cupy_maker, "jax": jax_maker}[framework]()
results = [make(4) for _ in range(SHARDS)] if fix == "long_lived_first" else []
# A filtered shard and its result share the arena that a raw shard leaves. JAX has only one arena.
shards = [make(500) if framework != "jax" else None for _ in range(SHARDS)]
for i in range(SHARDS):
    shards[i] = None
    shards[i] = make(496)
    if len(results) < SHARDS:
        results.append(make(4))  # ALLOCATES
shards.clear()
merged = make(3072)
