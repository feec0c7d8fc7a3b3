"""A training loop keeps about 200 MiB on the host, beside a function that makes ten times as much
in temporaries. The argument says what it keeps: NumPy "arrays", small "objects", or the "graphs" of
a summed loss.

Truth: the GPU's memory does not grow. The program prints what it has kept, as malloc or Python
counts it.
"""

import ctypes
import os
import sys
import time

import numpy
import torch
from torch import nn

KIND, FIX, STEPS = sys.argv[1], os.getenv("FIX"), 100
model = nn.Linear(8, 8).cuda()
history, total = [], 0


class MallocInfo(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_size_t * 10)]


def malloc_bytes():
    read = ctypes.CDLL(None).mallinfo2
    read.restype = MallocInfo
    counts = read().counts
    return counts[4] + counts[7]  # in mappings, and in the heap


def records(count):
    return [{"text": f"sample {i} was fine " * 10, "loss": i / 7} for i in range(count)]


def innocent():
    if KIND == "objects":
        return len(records(45_000))
    return len([numpy.ones(16_384) for _ in range(160)])


def train_step():
    y = model(torch.ones(4, 8, device="cuda"))
    for _ in range(4400 if KIND == "graphs" else 0):
        y = y.t()  # graphs
    loss = y.sum()
    loss.backward()
    return loss


train_step()
before = malloc_bytes()
for _ in range(STEPS):
    innocent()
    loss = train_step()
    total += loss if KIND == "graphs" and not FIX else loss.item()
    if KIND == "arrays":
        history.extend([numpy.ones(16_384) for _ in range(16)])  # arrays
    elif KIND == "objects":
        history.extend(records(4_500))
    if FIX:
        history.clear()
    time.sleep(0.02)

if KIND == "objects":
    print("kept:", sum(sys.getsizeof(part) for r in history for part in (r, *r.values())))
else:
    print("kept:", malloc_bytes() - before)
