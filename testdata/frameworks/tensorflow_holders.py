"""Keeps TensorFlow tensors and variables in several ways, and has path_checks try their paths."""

import ctypes
import gc
import time

import keras
import numpy
import path_checks
import stopping
import tensorflow

arguments = stopping.parser(__doc__, []).parse_args()
gc.disable()
get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def pointer_of(value):
    """An op on the GPU gets a variable's own buffer, or the copy that a CPU tensor keeps there."""
    with tensorflow.device("GPU:0"):
        capsule = tensorflow.experimental.dlpack.to_dlpack(tensorflow.raw_ops.Identity(input=value))
    return ctypes.c_uint64.from_address(get_pointer(capsule, b"dltensor")).value


starts = {}


def addresses_of(value):
    pointer = pointer_of(value)
    return [starts.get(pointer, pointer)]


def used_bytes():
    """Waits for TensorFlow's threads, which keep the tensors of finished work for a moment."""
    time.sleep(0.05)
    return tensorflow.config.experimental.get_memory_info("GPU:0")["current"]


def note(value, path, whole=None, **options):
    whole = value if whole is None else whole
    address = starts[pointer_of(value)] = pointer_of(whole)
    dtype = tensorflow.as_dtype(value.dtype)
    size = int(numpy.prod(whole.shape)) * dtype.size
    path_checks.add(path, address, size, dtype.name, value.shape, **options)
    return value


def empty(dtype="float32", shape=None):
    shape = shape or (2, 1024 * (len(path_checks.kinds) + 1))
    return tensorflow.raw_ops.Empty(shape=shape, dtype=dtype)


def note_row(whole, path):
    return note(whole[1:], path, whole, is_view=True)


plain = note(empty(), "plain")
history = [{"loss": note(empty("float16"), "history[*]['loss']")}]
# TensorFlow has three forms for a shape.
long = note(empty("bool", (2, 1 << 16)), "long")
deep = note(empty("int64", (2, 2, 2, 2, 2, 2, 512)), "deep")
row = note_row(empty(), "row")
shared = note(empty(), "shared", frees=False)
also_shared = [tensorflow.reshape(shared, [-1])]
variable = note(tensorflow.Variable(empty()), "variable")
with tensorflow.device("CPU:0"):
    on_cpu = tensorflow.identity(numpy.ones(512, "float32"))
    mirrored = tensorflow.identity(numpy.ones((64, 1024), "float32"))
note(mirrored, "mirrored")
compiled = note(tensorflow.function(lambda x: x * x + 1, jit_compile=True)(plain), "compiled")
summed = note(plain + plain, "summed")
constants = [tensorflow.constant(value) for value in (1, "text", numpy.ones(4, "int32"))]
nothing = empty(shape=(0, 4))

# Another initializer would leave holes, and BFC hands out a hole whole if it nearly fits.
block = keras.Sequential(
    [keras.layers.Dense(256, use_bias=False, kernel_initializer="zeros", name="up")], name="block"
)
model = keras.Sequential([keras.Input((128,)), block], name="net")
model.compile(keras.optimizers.SGD(momentum=0.9))
model.optimizer.build(model.trainable_variables)
del block
layer = {"module": "block.up"}
note(model.weights[0], "model._layers[*]._layers[*]._kernel", category="parameters", **layer)
note(model.optimizer.momentums[0], "model.optimizer.momentums[*]", category="optimizer", **layer)

path_checks.results["rounding"] = 256
path_checks.check_at_exit(arguments, globals(), addresses_of, used_bytes)
