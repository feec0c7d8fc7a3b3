"""Adam's multi-tensor path makes temporaries that are as large as all the parameters.

The peak is in step(), 896 MiB above that with foreach=False. It fits in 8 GiB, but not in 5 GiB.
"""

import os

import torch
from torch import nn

net = nn.Sequential(*[nn.Linear(4096, 4096, device="cuda") for _ in range(16)])
foreach = False if os.getenv("FIX") == "no_foreach" else None
optimizer = torch.optim.Adam(net.parameters(), foreach=foreach)
for _ in range(12):
    net(torch.zeros(32, 4096, device="cuda")).sum().backward()
    optimizer.step()  # ALLOCATES
    optimizer.zero_grad()
print("peak:", torch.cuda.max_memory_allocated())
