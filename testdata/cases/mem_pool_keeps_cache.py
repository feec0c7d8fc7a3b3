"""Buffers for communication come from a MemPool, which keeps their 5 GiB after they are freed.

No other request can use that, so one for 4 GiB fails on 8 GiB.
"""

import os

import torch

GIB = 1 << 30
pool = torch.cuda.MemPool()
with torch.cuda.use_mem_pool(pool):
    buffers = torch.empty(5 * GIB, dtype=torch.uint8, device="cuda")  # ALLOCATES
del buffers
print("cached:", torch.cuda.memory_reserved())
if os.getenv("FIX") == "release_mem_pool":
    del pool
logits = torch.empty(4 * GIB, dtype=torch.uint8, device="cuda")
