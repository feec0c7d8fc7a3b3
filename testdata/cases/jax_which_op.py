"""The output of a wide layer and its gradient, 1 GiB each, make the peak.

XLA keeps both in the one temporary buffer of the jitted step.
"""

import jax
import numpy
from jax import numpy as jnp
from jax._src import hardware_utils

hardware_utils.has_visible_nvidia_gpu = lambda: True  # The simulator has no device files.


def ones(*shape):
    return jax.device_put(numpy.ones(shape, "float32"))


def loss(weights, x):
    wide = jnp.tanh(jnp.tanh(x @ weights["stem"]) @ weights["wide"])
    return (wide @ weights["head"]).mean()


@jax.jit
def step(weights, momentum, x):
    momentum = jax.tree.map(lambda m, g: 0.9 * m + g, momentum, jax.grad(loss)(weights, x))
    return jax.tree.map(lambda w, m: w - 0.1 * m, weights, momentum), momentum


weights = {"stem": ones(256, 512), "wide": ones(512, 65536), "head": ones(65536, 16)}
momentum = jax.tree.map(lambda w: ones(*w.shape), weights)
x = ones(4096, 256)
for _ in range(20):
    weights, momentum = jax.block_until_ready(step(weights, momentum, x))  # ALLOCATES
compiled = step.lower(weights, momentum, x).compile()
print("temporary:", compiled.memory_analysis().temp_size_in_bytes)
