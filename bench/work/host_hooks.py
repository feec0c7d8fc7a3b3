"""Times training steps of a Llama with and without the hooks of `--host`, in one process.

Two processes differ in speed by more than the hooks cost, and so do two seconds of one process. So
this takes the shim's patches out of the C library and puts them back, from one step to the next.
"""

import os
import random
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import llama

WARM_UP, PIECE = 500, 64
memory = os.open("/proc/self/mem", os.O_RDWR)


def patched_pieces() -> Iterator[tuple[int, bytes, bytes]]:
    """Yields the address, the original and the live bytes of each piece of code that differs."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, rights, offset, *_, path = line.split()
        if "x" in rights and Path(path).name.startswith(("libc.so", "libstdc++.so")):
            start, end = (int(number, 16) for number in span.split("-"))
            stored = Path(path).read_bytes()[int(offset, 16) :][: end - start]
            for at in range(0, len(stored), PIECE):
                original = stored[at : at + PIECE]
                if (live := os.pread(memory, len(original), start + at)) != original:
                    yield start + at, original, live


def step(*, is_hooked: bool) -> float:
    for address, original, patched in pieces:
        os.pwrite(memory, patched if is_hooked else original, address)
    began = time.perf_counter()
    train()
    return time.perf_counter() - began


train = llama.training_step()
pieces = list(patched_pieces())

# vramprof names the new stacks and makes its first walks of the heap meanwhile.
for _ in range(WARM_UP):
    step(is_hooked=True)
pairs = [
    {hooked: step(is_hooked=hooked) for hooked in random.sample([False, True], 2)}
    for _ in range(int(sys.argv[1]))
]
ratio = statistics.median(pair[True] / pair[False] for pair in pairs)
print("steps", statistics.median(pair[False] for pair in pairs), ratio)
