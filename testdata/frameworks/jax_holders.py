"""Keeps JAX arrays in several ways, and has path_checks try the paths that are found."""

import gc
import time
import types

import jax
import numpy
import path_checks
import stopping
from jax._src import hardware_utils

arguments = stopping.parser(__doc__, []).parse_args()
gc.disable()
# JAX looks for /dev/nvidia* before it tries CUDA, and the simulator has no device files.
hardware_utils.has_visible_nvidia_gpu = lambda: True
devices = jax.devices("gpu")


def addresses_of(array):
    return [shard.unsafe_buffer_pointer() for shard in array._arrays]


def used_bytes():
    """Waits for JAX's threads, which keep the buffers of finished work for a moment."""
    time.sleep(0.05)
    return sum(device.memory_stats()["bytes_in_use"] for device in devices)


def note(array, path, **options):
    addresses = addresses_of(array.block_until_ready())
    for address in addresses:
        size = array.nbytes // len(addresses)
        path_checks.add(path, address, size, array.dtype.name, array.shape, **options)
    return array


def ones(dtype="float32", place=devices[0]):
    return jax.device_put(numpy.ones((2, 1024 * (len(path_checks.kinds) + 1)), dtype), place)


def make_closure(captured):
    return lambda: captured


plain = note(ones(), "plain")
params = {"dense": {"kernel": note(ones("bfloat16"), "params['dense']['kernel']")}}
history = [note(ones("int32"), "history[*]"), note(ones("bool"), "history[*]")]
closure = make_closure(note(ones(), "closure{closure captured of <lambda>}"))
shared = note(ones(), "shared", frees=False)
also_shared = [shared]
mesh = jax.sharding.Mesh(devices, ("rows",))
rows = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("rows"))
sharded = note(ones(place=rows), "sharded")
# The result takes over the memory of the argument, which still has a variable.
donated = ones()
result = [note(jax.jit(lambda x: x * 2, donate_argnums=0)(donated), "result[*]")]
cycle = types.SimpleNamespace()
cycle.lost = note(ones(), "[garbage]...lost", drop="gc.collect()", dropped="[garbage]")
cycle.me = cycle
del cycle

# These have no GPU memory.
deleted = ones()
deleted.delete()
on_cpu = ones(place=jax.devices("cpu")[0])
pinned = ones(place=plain.sharding.with_memory_kind("pinned_host")).block_until_ready()

path_checks.check_at_exit(arguments, globals(), addresses_of, used_bytes)
