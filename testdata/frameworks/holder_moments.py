"""Obeys one order for each line of input, and answers with the framework's count of live bytes.

The argument is torch or cupy. The orders are the keys of ORDERS.
"""

import contextlib
import ctypes
import os
import sys

import stopping

MIB = 1 << 20
TOO_MUCH = 1 << 20  # MiB

if sys.argv[1] == "torch":
    import torch

    live_bytes, OutOfMemory = torch.cuda.memory_allocated, torch.OutOfMemoryError

    def make(mib):
        return torch.empty(mib * MIB, dtype=torch.uint8, device="cuda")
else:
    import simulated_bindings  # noqa: F401

    # isort: split
    import cupy

    live_bytes, OutOfMemory = cupy.get_default_memory_pool().used_bytes, MemoryError

    def make(mib):
        return cupy.empty(mib * MIB, cupy.uint8)


def answer():
    global answers
    print(f"{answers} from {os.getpid()}: {live_bytes()}", flush=True)
    answers += 1


def leak():
    history.append(make(20))


def peak():
    """Holds a large tensor until the next order."""
    spike = make(400)  # noqa: F841
    answer()
    sys.stdin.readline()


def catch_failures():
    for _ in range(1000):
        with contextlib.suppress(OutOfMemory):
            make(TOO_MUCH)


def fail():
    batch = make(40)  # noqa: F841
    make(TOO_MUCH + 1)


def fork_worker():
    if os.fork() == 0:
        os._exit(0)
    os.wait()


def forbid_reading():
    pr_set_dumpable = 4
    ctypes.CDLL(None).prctl(pr_set_dumpable, 0, 0, 0, 0)


def exit_at_once():
    stopping.remove_openmp_marker()
    os._exit(0)


ORDERS = {
    "l": leak,
    "p": peak,
    "c": catch_failures,
    "f": fail,
    "w": fork_worker,
    "r": forbid_reading,
    "s": sys.exit,
    "e": lambda: 1 / 0,
    "x": exit_at_once,
}

weights, history, answers = make(60), [], 0
answer()
for order in sys.stdin:
    ORDERS[order[0]]()
    answer()
