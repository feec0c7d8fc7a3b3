"""Three workers never choose a device, on a machine with three cards of 4 GiB.

Truth: all put their 1.5 GiB on GPU 0, and the last runs out of memory.
"""

import multiprocessing
import os
import sys

import torch

RANKS = 3


def work(rank, barrier):
    if os.getenv("FIX") == "one_gpu_per_rank":
        torch.cuda.set_device(rank)
    for turn in range(RANKS):
        try:
            if turn == rank:
                table = torch.nn.Embedding(98304, 4096, device="cuda")  # ALLOCATES
        finally:
            barrier.wait()
    del table


forking = multiprocessing.get_context("fork")
shared = forking.Barrier(RANKS)
workers = [forking.Process(target=work, args=(rank, shared)) for rank in range(RANKS)]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
sys.exit(max(worker.exitcode for worker in workers))
