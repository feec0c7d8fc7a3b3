"""Ranks that start CUDA and then, in each epoch, fork workers that do nothing."""

import argparse
import ctypes
import multiprocessing
import os
import time
from collections.abc import Callable

parser = argparse.ArgumentParser(description=__doc__)
for name in ("ranks", "workers", "epochs"):
    parser.add_argument(name, type=int)
parser.add_argument("--before-cuda", action="store_true", help="start CUDA after the last epoch")
parser.add_argument("--raw", action="store_true", help="use os.fork, not multiprocessing")
arguments = parser.parse_args()


context = multiprocessing.get_context("fork")


def in_children(count: int, work: Callable[[], object]) -> None:
    """No child ends before all have been forked."""
    gate, opener = os.pipe()

    def live() -> None:
        os.close(opener)
        work()
        os.read(gate, 1)

    def start() -> int | None:
        if not arguments.raw:
            child = context.Process(target=live)
            child.start()
            children.append(child)
            return child.pid
        if (pid := os.fork()) == 0:
            live()
            os._exit(0)
        return pid

    children: list[multiprocessing.process.BaseProcess] = []
    pids = [start() for _ in range(count)]
    os.close(opener)
    os.close(gate)
    for child in children:
        child.join()
    failures = [os.wait()[1] for _ in pids] if arguments.raw else [c.exitcode for c in children]
    if any(failures):
        os._exit(1)


def rank() -> None:
    runtime = ctypes.CDLL("libcudart.so")

    def allocate() -> None:
        if runtime.cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(1 << 20)) != 0:
            os._exit(1)

    if not arguments.before_cuda:
        allocate()
    for _ in range(arguments.epochs):
        in_children(arguments.workers, lambda: None)
    allocate()


began = time.perf_counter()
in_children(arguments.ranks, rank)
print("result", time.perf_counter() - began, sum(os.times()[:4]))
