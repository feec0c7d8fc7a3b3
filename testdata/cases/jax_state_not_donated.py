"""A jitted function returns new state, and the old state is not donated.

So two copies of the 256 MiB state are alive at the peak.
"""

import os

import jax
import numpy
from jax._src import hardware_utils

hardware_utils.has_visible_nvidia_gpu = lambda: True  # The simulator has no device files.
gpu = jax.devices("gpu")[0]


def update(state):
    return [0.99 * weights for weights in state]


step = jax.jit(update, donate_argnums=0 if os.getenv("FIX") == "donate_arguments" else ())
state = [jax.device_put(numpy.zeros((2048, 2048), numpy.float32), gpu) for _ in range(16)]
for _ in range(30):
    state = jax.block_until_ready(step(state))  # ALLOCATES
print("peak:", gpu.memory_stats()["peak_bytes_in_use"])
