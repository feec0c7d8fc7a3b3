"""Allocates in named ranges, and writes down what PyTorch's counter rose by in each.

Usage: torch_ranges.py exit COUNTERS
"""

import asyncio
import collections
import contextlib
import json
import subprocess
import sys
import threading

import torch
import vramprof

kept, expected = [], collections.Counter()


def keep(name, mib):
    before = torch.cuda.memory_allocated()
    kept.append(torch.empty(mib << 20, dtype=torch.uint8, device="cuda"))
    expected[name] += torch.cuda.memory_allocated() - before


def in_thread(function, *arguments):
    thread = threading.Thread(target=function, args=arguments)
    thread.start()
    thread.join()


@vramprof.range("évaluation")
def evaluate():
    keep("évaluation", 2)


def with_its_own_range():
    with vramprof.range("worker"):
        keep("worker", 4)
    keep("", 6)


async def task(name, turns):
    with vramprof.range(name):
        keep(name, 8)
        for _ in range(turns):
            await asyncio.sleep(0)
        if turns > 1:
            keep(name, 10)


async def overlap():
    await asyncio.gather(task("first task", 1), task("second task", 2))


# This stands for a notebook's kernel before a restart. The report so far must not tell of its leak.
EARLIER = """import ctypes
runtime, block = ctypes.CDLL("libcudart.so.12"), ctypes.c_void_p()
for _ in range(100):
    runtime.cudaMalloc(ctypes.byref(block), 1 << 20)
"""
subprocess.run([sys.executable, "-c", EARLIER], check=True)

keep("", 2)
with vramprof.range("outer"):
    keep("outer", 12)
    evaluate()
    with torch.cuda.nvtx.range("from NVTX"):
        keep("from NVTX", 14)
        evaluate()
    in_thread(keep, "outer", 16)
    in_thread(with_its_own_range)
    with contextlib.suppress(KeyError), vramprof.range("raises"):
        raise KeyError
    keep("outer", 18)
asyncio.run(overlap())

torch.cuda.nvtx.range_pop()  # There is nothing to close.
with torch.cuda.nvtx.range("n" * 100):
    keep("n" * 64 + "...", 20)
for step in range(40):
    with vramprof.range(f"step {step}"):
        keep(f"step {step}" if step < 32 else "step *", 1)
keep("", 22)


@torch.compile(backend="eager", fullgraph=True)
def compiled(x):
    with vramprof.range("not in compiled code"):
        return x + 1


compiled(kept[0])

with open(sys.argv[2], "w") as file:
    json.dump({"ranges": expected, "report": repr(vramprof.report())}, file)
