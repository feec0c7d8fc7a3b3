"""Fills variables with small objects, and prints what tracemalloc has counted for each."""

import collections
import json
import sys
import tracemalloc

COUNT = 5000


class Record:
    def __init__(self, i):
        self.step, self.text = i + 1000, f"step {i}"


class Slotted:
    __slots__ = ("loss", "name")

    def __init__(self, i):
        self.loss, self.name = i / 7, f"naïve {i}"


def small_bytes():
    sizes = (trace.size for trace in tracemalloc.take_snapshot().traces)
    return sum((size + 15) // 16 * 16 for size in sizes if size <= 512)


def counted(name, make):
    tracemalloc.start()
    made = make(range(COUNT))
    truth[name] = small_bytes()
    tracemalloc.stop()
    return made


truth, owner = {}, Record(0)
texts = counted("texts", lambda every: [f"{i} is a text " * 5 for i in every])
numbers = counted("numbers", lambda every: [[i / 3, i * 10**12, i / 5] for i in every])
rows = counted("rows", lambda every: [{"a": i / 3, "b": b"%d" % (i + 10)} for i in every])
by_name = counted("by_name", lambda every: {f"key {i}" * 5: (i / 3, None) for i in every})
slotted = counted("slotted", lambda every: collections.deque(map(Slotted, every)))
owner.records = counted("owner.records", lambda every: list(map(Record, every)))
# Each of these lists is large enough to be reported, but they count for their dict.
lists = counted("lists", lambda every: {k: [i / 3 for i in range(4 * COUNT)] for k in range(3)})
print("ready", flush=True)
sys.stdin.readline()
print(json.dumps(truth), flush=True)
