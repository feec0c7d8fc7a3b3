"""Two JAX programs share a card of 8 GiB.

Truth: the first uses 4 MiB but reserves 75% in advance, so the second cannot get 3 GiB.
"""

import os
import subprocess
import sys

import jax
import numpy
from jax._src import hardware_utils

if os.getenv("FIX") == "jax_no_preallocation":
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
hardware_utils.has_visible_nvidia_gpu = lambda: True  # the simulator has no device files
gpu = jax.devices("gpu")[0]


def zeros(count):
    return numpy.zeros(count, numpy.float32)


if sys.argv[1:] == ["second"]:
    # A long loop that only allocates, just before the exit, would look like a leak.
    data = [jax.device_put(zeros(128 << 20), gpu).block_until_ready() for _ in range(6)]
    del data
else:
    small = jax.device_put(zeros(1 << 20), gpu).block_until_ready()  # ALLOCATES
    counts = gpu.memory_stats()
    print(f"pid: {os.getpid()}\nused: {counts['bytes_in_use']}\nreserved: {counts['pool_bytes']}")
    sys.stdout.flush()
    sys.exit(subprocess.run([sys.executable, __file__, "second"], check=False).returncode)
