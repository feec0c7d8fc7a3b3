"""The output of the layer `wide`, 1 GiB, and its gradient make the peak.

That output is an activation, whatever name the first argument gives to the model.
"""

import sys

import numpy
import tensorflow as tf

layers = tf.keras.layers
model = tf.keras.Sequential(
    [
        layers.Input((256,)),
        layers.Dense(512, "relu", name="stem"),
        layers.Dense(65536, "relu", name="wide"),
        layers.Dense(16, name="head"),
    ],
    name=sys.argv[1],
)
model.compile(tf.keras.optimizers.Adam(), "mse", jit_compile=False)
x, y = numpy.ones((16384, 256), "float32"), numpy.ones((16384, 16), "float32")
model.fit(x, y, batch_size=4096, epochs=3, verbose=0)
print("peak:", tf.config.experimental.get_memory_info("GPU:0")["peak"])
