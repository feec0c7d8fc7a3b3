"""Each round frees a large buffer and keeps a small result.

Expandable segments are on, but max_split_size_mb keeps large free blocks from being reused.
So 3,180 MiB is reserved, and not 620, for 80 MiB in use.
"""

import os

import torch

limit = "" if os.getenv("FIX") == "drop_split_limit" else ",max_split_size_mb:128"
os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True" + limit
MIB, results = 1 << 20, []
for turn in range(40):
    size = (600 - 10 * turn) * MIB
    scratch = torch.empty(size, dtype=torch.uint8, device="cuda")  # ALLOCATES
    results.append(torch.empty(2 * MIB, dtype=torch.uint8, device="cuda"))
    del scratch
print("cached:", torch.cuda.memory_reserved() - torch.cuda.memory_allocated())
