"""Makes JAX arrays and updates them with a compiled step."""

import gc
import time

import jax
import numpy
import stopping
from jax._src import hardware_utils

FEATURES, BATCH, STEPS = 1024, 256, 3

arguments = stopping.parser(__doc__, ["arrays", "steps", "deleted", stopping.FAILURE]).parse_args()

# JAX looks for /dev/nvidia* before it tries CUDA, and the simulator has no device files.
hardware_utils.has_visible_nvidia_gpu = lambda: True
device = jax.devices("gpu")[0]
temporary_bytes = 0


def counters():
    """Waits for JAX's threads, which free a step's buffers after the step has returned."""
    jax.block_until_ready(jax.live_arrays())
    gc.collect()
    previous = None
    while (stats := device.memory_stats()) != previous:
        previous = stats
        time.sleep(0.2)
    return {"version": jax.__version__, "temporary_bytes": temporary_bytes, **(stats or {})}


def make_weights():
    return jax.device_put(numpy.ones((FEATURES, FEATURES), numpy.float32), device)


def make_batch():
    return jax.device_put(numpy.ones((BATCH, FEATURES), numpy.float32), device)


def loss(weights, batch):
    return jax.numpy.tanh(batch @ weights).mean()


@jax.jit
def step(weights, batch):
    return weights - 0.1 * jax.grad(loss)(weights, batch)


weights = make_weights()
batch = make_batch()
stopping.reach("arrays", arguments, counters)

for _ in range(STEPS):
    weights = step(weights, batch)
temporary_bytes = step.lower(weights, batch).compile().memory_analysis().temp_size_in_bytes
stopping.reach("steps", arguments, counters)

batch.delete()
stopping.reach("deleted", arguments, counters)


def make_filler(size):
    return jax.jit(lambda: jax.numpy.zeros(size, numpy.uint8))().block_until_ready()


stopping.fill_card(arguments, counters, make_filler, jax.errors.JaxRuntimeError)
stopping.reach(stopping.EXIT, arguments, counters)
