"""A validation loop adds each loss tensor to a total, with autograd on.

The total keeps every batch's graph, 52 MiB a batch, until a card of 2 GiB is full. With FIX set,
the loop adds a number.
"""

import os

import torch
from torch import nn

FIX = os.getenv("FIX")
net = nn.Sequential(
    nn.Linear(1024, 4096),
    nn.ReLU(),
    nn.Linear(4096, 4096),
    nn.ReLU(),
    nn.Linear(4096, 4096),
    nn.ReLU(),
    nn.Linear(4096, 10),
).cuda()
total = 0
net(torch.zeros(1, 1024, device="cuda"))  # cuBLAS takes its workspace here
before = torch.cuda.memory_allocated()
try:
    for _ in range(60):
        x = torch.zeros(1024, 1024, device="cuda")
        y = torch.zeros(1024, dtype=torch.long, device="cuda")
        loss = nn.functional.cross_entropy(net(x), y)  # ALLOCATES
        total += loss.item() if FIX else loss
finally:
    print("kept:", torch.cuda.memory_allocated() - before)
