"""Keras runs out of memory on a card of 8 GiB, with its default settings. The argument says why.

search:  each History of a search keeps its trial's model.
batch:   the batch is too large.
"""

import os
import sys

import keras
import numpy as np

FIX = os.getenv("FIX")


def trial(rows, batch_size):
    layers = [keras.layers.Dense(width, activation="relu") for width in (8192, 8192, 8192, 1)]
    model = keras.Sequential([keras.Input((16,)), *layers])
    model.compile("adam", "mse", jit_compile=False)
    return model.fit(np.zeros((rows, 16)), np.zeros((rows, 1)), batch_size=batch_size, verbose=0)


if sys.argv[1] == "search":
    histories = [trial(64, 32) for _ in range(5)]
else:
    trial(65536, 8192 if FIX == "smaller_batch" else 65536)
