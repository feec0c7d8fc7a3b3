"""Prints where its headers are, and the addresses of some objects with what they are."""

import collections
import json
import sys
import sysconfig


class Base:
    __slots__ = ("slot",)
    shared = 7


class Derived(Base):
    def __init__(self):
        self.slot, self.stored = 1, 2


class Plain:
    def __init__(self):
        self.stored = 2


numbers = [0, 1, -1, True, False, 2**30, -(2**45) - 3, 2**60 - 1]
texts = ["", "weight", "größe", "重み", "🙂"]
instances = [Derived(), Plain(), Plain()]
vars(instances[2])
# The width of a dict's index depends on its size.
dicts = [
    kind((str(i), i) for i in range(size))
    for kind in (dict, collections.OrderedDict)
    for size in (2, 80, 170, 40000)
]
for one in dicts:
    del one["0"]
too_large = 2**60
report = {
    "Headers": sysconfig.get_path("include"),
    "Numbers": {id(n): int(n) for n in numbers},
    "Texts": {id(text): text for text in texts},
    "Sums": {id(one): sum(one.values()) for one in dicts},
    "Instances": id(instances),
    "TooLarge": id(too_large),
}
print(json.dumps(report), flush=True)
sys.stdin.read()
