"""Fits a Keras model with Adam."""

import gc
import time

import numpy
import stopping
import tensorflow

FEATURES, HIDDEN, CLASSES, SAMPLES, BATCH = 256, 1024, 16, 512, 64

parser = stopping.parser(__doc__, ["model", "fit", stopping.FAILURE])
parser.add_argument("--growth", action="store_true", help="grow arenas as needed")
parser.add_argument("--xla", action="store_true", help="compile the step, as Keras does by default")
arguments = parser.parse_args()

gpu = tensorflow.config.list_physical_devices("GPU")[0]
tensorflow.config.set_visible_devices(gpu, "GPU")
if arguments.growth:
    tensorflow.config.experimental.set_memory_growth(gpu, True)


def settled_memory_info():
    """Waits for TensorFlow's threads, which free a step's tensors after the step has returned."""
    gc.collect()
    previous = None
    while (info := tensorflow.config.experimental.get_memory_info("GPU:0")) != previous:
        previous = info
        time.sleep(0.2)
    return info


def counters():
    def size(variables):
        return sum(v.value.shape.num_elements() * v.value.dtype.size for v in variables)

    return {
        "version": tensorflow.__version__,
        "parameters": size(model.weights),
        "optimizer": size(optimizer.variables),
        **settled_memory_info(),
    }


def build_model():
    layers = tensorflow.keras.layers
    return tensorflow.keras.Sequential(
        [layers.Input((FEATURES,)), layers.Dense(HIDDEN, "relu"), layers.Dense(CLASSES)],
        name="lion",  # an optimizer has this name too, which must not affect the categories
    )


model = build_model()
optimizer = tensorflow.keras.optimizers.Adam()
model.compile(optimizer, "mse", jit_compile=arguments.xla)
stopping.reach("model", arguments, counters)

inputs = numpy.ones((SAMPLES, FEATURES), numpy.float32)
targets = numpy.ones((SAMPLES, CLASSES), numpy.float32)
model.fit(inputs, targets, batch_size=BATCH, epochs=2, verbose=0)
stopping.reach("fit", arguments, counters)


def make_filler(size):
    return tensorflow.raw_ops.Empty(shape=[size // 4], dtype=tensorflow.float32)


stopping.fill_card(arguments, counters, make_filler, tensorflow.errors.ResourceExhaustedError)
stopping.reach(stopping.EXIT, arguments, counters)
