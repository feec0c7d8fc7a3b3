"""Sets variables for a framework's allocator, some in time and some too late.

The first argument names the way. With a second argument, the script waits for a line at its end.
"""

import os
import sys

os.environ["HF_TOKEN"] = os.environ["PYTORCH_TOKEN"] = "hunter" + "2-secret"


def torch_late():
    import torch

    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = (
        "max_split_size_mb:128, roundup_power2_divisions:[256:1,>:4]"
    )
    kept = torch.zeros(1 << 20, device="cuda")
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":16:8"
    kept = [kept, torch.zeros(1 << 24, device="cuda")]
    assert not any(segment["is_expandable"] for segment in torch.cuda.memory_snapshot())
    return kept


def torch_calls():
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "max_split_size_mb:128,pinned_num_register_threads:2"
    import torch

    torch.cuda.memory._set_allocator_settings("expandable_segments:True")
    torch.cuda.memory._set_allocator_settings("garbage_collection_threshold:0.5")
    kept = torch.zeros(1 << 20, device="cuda")
    assert all(segment["is_expandable"] for segment in torch.cuda.memory_snapshot())
    assert torch.cuda.memory_stats()["max_split_size"] != 128 << 20
    return kept


def jax_late():
    import jax
    from jax._src import hardware_utils

    hardware_utils.has_visible_nvidia_gpu = lambda: True  # The simulator has no device files.
    os.environ["XLA_CLIENT_MEM_FRACTION"] = "0.25"
    device = jax.devices()[0]
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    kept = jax.device_put(1.0)
    assert device.memory_stats()["pool_bytes"] == device.memory_stats()["bytes_limit"]
    return kept


def tensorflow_late():
    import tensorflow as tf

    tf.config.list_physical_devices("GPU")
    os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"
    tf.config.list_logical_devices("GPU")
    os.environ["TF_GPU_ALLOCATOR"] = "cuda_malloc_async"
    return tf.zeros(1024)


def cupy_late():
    import simulated_bindings  # noqa: F401, I001
    import cupy

    os.environ["CUPY_GPU_MEMORY_LIMIT"] = "1073741824"
    kept = cupy.empty(1024)
    os.environ["CUPY_GPU_MEMORY_LIMIT"] = "50%"
    assert cupy.get_default_memory_pool().get_limit() == 1 << 30
    return kept


held = globals()[sys.argv[1]]()
if len(sys.argv) > 2:
    print("ready", flush=True)
    sys.stdin.readline()
