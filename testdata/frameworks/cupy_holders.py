"""Keeps CuPy arrays in several ways, and has path_checks try the paths that are found."""

import simulated_bindings  # noqa: F401

# isort: split
import gc
import types

import cupy
import path_checks
import stopping

arguments = stopping.parser(__doc__, []).parse_args()
gc.disable()
pool = cupy.get_default_memory_pool()


def addresses_of(value):
    pointer = getattr(value, "data", value)
    return [getattr(pointer, "mem", pointer).ptr]


def note(array, path, **options):
    memory = array.data.mem
    path_checks.add(path, memory.ptr, memory.size, array.dtype.name, array.shape, **options)
    return array


def empty(dtype="float32"):
    return cupy.empty((2, 1024 * (len(path_checks.kinds) + 1)), dtype)


def note_pointer(pointer, path):
    path_checks.add(path, pointer.mem.ptr, pointer.mem.size, "", "")
    return pointer


class Subclass(cupy.ndarray):
    pass


# The first block has the address of its arena, which the pool holds.
plain = note(empty(), "plain")
history = [{"loss": note(empty("float16"), "history[*]['loss']")}]
state = types.SimpleNamespace(mask=note(empty("bool"), "state.mask", drop="del state.mask"))
# The pool rounds these up, which does not make them views.
odd = note(cupy.empty(25, "complex64"), "odd")
scalar = note(cupy.empty((), "int64"), "scalar")
reshaped = note(cupy.empty(1001, "uint8").reshape(7, 11, 13), "reshaped")
row = note(empty()[1, 8:16], "row", is_view=True)
derived = note(empty().view(Subclass), "derived")
shared = note(empty(), "shared", frees=False)
also_shared = [shared[0]]
pointer = note_pointer(cupy.cuda.alloc(3 << 10), "pointer")
block = note_pointer(cupy.cuda.alloc(5 << 10), "block").mem
nothing = cupy.empty(0)
with cupy.cuda.using_allocator(None):
    unpooled = note(empty(), "unpooled", drop="")
cycle = types.SimpleNamespace()
cycle.lost = note(empty(), "[garbage]...lost", drop="gc.collect()", dropped="[garbage]")
cycle.me = cycle
del cycle

path_checks.check_at_exit(arguments, globals(), addresses_of, pool.used_bytes)
