"""Times epochs of a DataLoader whose workers are forked after CUDA has started."""

import os
import sys
import time

import torch

WORKERS, EPOCHS = int(sys.argv[1]), int(sys.argv[2])

weights = torch.empty(1024, device="cuda")
samples = torch.utils.data.TensorDataset(torch.zeros(64 * WORKERS, 256))
loader = torch.utils.data.DataLoader(
    samples, batch_size=16, num_workers=WORKERS, multiprocessing_context="fork"
)
began = time.perf_counter()
for _ in range(EPOCHS):
    for (batch,) in loader:
        batch.cuda()
print("result", time.perf_counter() - began, sum(os.times()[:4]))
print(
    "tensors", torch.cuda.memory_stats()["allocation.all.allocated"], torch.cuda.memory_allocated()
)
