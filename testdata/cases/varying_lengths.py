"""A healthy training loop on two fixed streams, with batches of random lengths.

Its cache grows for a while. With the argument "ascending", each batch is longer than the last, so
no cached block ever fits again. Then PyTorch reserves 20 times what any step uses.
"""

import random
import sys

import torch
from torch import nn

net = nn.Sequential(nn.Linear(512, 4096), nn.GELU(), nn.Linear(4096, 512)).cuda()
optimizer = torch.optim.SGD(net.parameters())
loading = torch.cuda.Stream()
lengths = random.Random(1).sample(range(1024, 16384), 60)
for length in sorted(lengths) if sys.argv[1:] == ["ascending"] else lengths:
    with torch.cuda.stream(loading):
        batch = torch.zeros(length, 512, device="cuda")
    torch.cuda.current_stream().wait_stream(loading)
    batch.record_stream(torch.cuda.current_stream())
    net(batch).sum().backward()  # ALLOCATES
    optimizer.step()
    optimizer.zero_grad()
print("peak:", torch.cuda.max_memory_allocated())
print("reserved:", torch.cuda.memory_reserved())
