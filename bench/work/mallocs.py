"""Times a loop that does little but allocate on the host, and prints what tensors.py prints."""

import time
import timeit

import numpy

COUNT = 1000
took = min(timeit.repeat(lambda: numpy.empty(512), number=100 * COUNT, repeat=20)) / 100
print("result", took, time.process_time())
