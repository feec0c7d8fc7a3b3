"""Trains from a DataLoader that pins its batches, whose lengths vary.

Nothing leaks, and the batches end up in PyTorch's pinned cache. With the argument "leak", the list
`seen` keeps every batch, and so its pinned memory. FIX=reuse_pinned_buffer copies each batch into
one buffer instead.
"""

import os
import sys

import torch

STEPS, WIDTH = 60, 1024
leaks = "leak" in sys.argv


def collate(samples):
    return torch.zeros(256 if leaks else 64 << samples[0] % 5, WIDTH)


model = torch.nn.Linear(WIDTH, WIDTH).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
loader = torch.utils.data.DataLoader(range(STEPS), collate_fn=collate, pin_memory=True)
seen, latest = [], torch.empty(256, WIDTH, pin_memory=True)
for batch in loader:  # ALLOCATES
    optimizer.zero_grad()
    model(batch.cuda(non_blocking=True)).sum().backward()
    optimizer.step()
    if leaks and os.getenv("FIX"):
        latest.copy_(batch)
    elif leaks:
        seen.append(batch)

print("used:", sum(t.nbytes for t in {*seen, latest, batch}))
# PyTorch 2.5 does not count pinned memory.
if hasattr(torch.cuda, "host_memory_stats"):
    print("pinned:", torch.cuda.host_memory_stats()["allocated_bytes.current"])
