"""Four ranks resume from a checkpoint that rank 0 saved from its GPU.

Truth: ranks 1 to 3 each put 256 MiB of tensors and a context on GPU 0, and rank 0 runs out of
memory. It needs four devices of 3 GiB.
"""

import os
import tempfile

import torch
import torch.multiprocessing as mp

RANKS = 4
LOCATION = "cpu" if os.getenv("FIX") == "map_location" else None


def work(rank, path, barrier):
    os.environ["RANK"] = str(rank)
    torch.cuda.set_device(rank)
    net = torch.nn.Sequential(*[torch.nn.Linear(4096, 4096, device="cuda") for _ in range(4)])
    if rank == 0:
        torch.save(net.state_dict(), path)
    barrier.wait()
    state = torch.load(path, map_location=LOCATION)  # ALLOCATES
    net.load_state_dict(state)
    counts = torch.cuda.memory_allocated(0), torch.cuda.memory_reserved(0)
    os.write(1, f"used{rank}: {counts[0]}\nreserved{rank}: {counts[1]}\n".encode())
    barrier.wait()
    try:
        for _ in range(10):
            net(torch.zeros(12288, 4096, device="cuda")).sum().backward()
    finally:
        barrier.wait()


with tempfile.TemporaryDirectory() as folder:
    arguments = folder + "/net.pt", mp.get_context("fork").Barrier(RANKS)
    mp.start_processes(work, arguments, nprocs=RANKS, start_method="fork")
