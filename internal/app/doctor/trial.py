"""Makes and frees some arrays with one framework, and prints its own count of bytes in use."""

import gc
import os
import sys
import time
from typing import Any, Callable

Framework = tuple[Callable[[int], Any], Callable[[], int]]

KIB = 1 << 10


def pytorch() -> Framework:
    import torch

    return (
        lambda size: torch.empty(size, dtype=torch.uint8, device="cuda"),
        torch.cuda.memory_allocated,
    )


def tensorflow() -> Framework:
    os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"
    import tensorflow as tf

    def make(size: int) -> Any:
        with tf.device("GPU:0"):
            return tf.identity(tf.constant(0.0, shape=[size // 4]))

    return make, lambda: tf.config.experimental.get_memory_info("GPU:0")["current"]


def jax() -> Framework:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    import numpy

    device = jax.devices("gpu")[0]
    return (
        lambda size: jax.device_put(numpy.zeros(size, numpy.uint8), device).block_until_ready(),
        lambda: device.memory_stats()["bytes_in_use"],
    )


def cupy() -> Framework:
    import cupy

    return lambda size: cupy.empty(size, cupy.uint8), cupy.get_default_memory_pool().used_bytes


def main(name: str) -> None:
    frameworks = {"PyTorch": pytorch, "TensorFlow": tensorflow, "JAX": jax, "CuPy": cupy}
    make, in_use = frameworks[name]()
    arrays = [make(kib * KIB) for kib in (1, 3000, 100, 5000, 20)]
    del arrays[1::2]
    arrays += [make(kib * KIB) for kib in (2000, 7, 4000)]
    del arrays[0]
    gc.collect()
    # Some frameworks free on other threads.
    previous = None
    while (count := in_use()) != previous:
        previous = count
        time.sleep(0.2)
    print(count, flush=True)
    # The profile must end with these arrays, and an ordinary exit would free some.
    os._exit(0)


# The last line is then the count or the exception, apart from the messages of vramprof.
sys.stderr = sys.stdout
try:
    main(sys.argv[1])
except Exception as error:
    sys.exit(f"{type(error).__name__}: {error}".splitlines()[0])
