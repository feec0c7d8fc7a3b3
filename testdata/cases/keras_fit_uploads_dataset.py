"""Keras's fit() gets a NumPy array of 1.25 GiB and a batch size of 8.

The whole array is copied to the GPU, whatever the batch size is. That fails on a card of 1.5 GiB.
"""

import os

import numpy
import tensorflow as tf

model = tf.keras.Sequential([tf.keras.layers.Input((1024,)), tf.keras.layers.Dense(16)])
model.compile(tf.keras.optimizers.SGD(), "mse", jit_compile=False)
x, y = numpy.zeros((327680, 1024), "float32"), numpy.zeros((327680, 16), "float32")
if os.getenv("FIX") == "data_on_cpu":
    with tf.device("CPU"):
        x, y = tf.constant(x), tf.constant(y)
model.fit(x, y, batch_size=8, steps_per_epoch=20, verbose=0)  # ALLOCATES
print("peak:", tf.config.experimental.get_memory_info("GPU:0")["peak"])
