"""Each sync of the weights makes two new streams, and a buffer of 512 MiB on each.

A freed block serves only its own stream, so reserved memory grows by 1 GiB a sync, to 13 GiB
with 1 GiB in use.
"""

import os
import sys

import torch

if sys.argv[1:] == ["expandable"]:
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
fix = os.getenv("FIX")
weights = torch.zeros(256 << 20, device="cuda")
kept = [torch.cuda.Stream(), torch.cuda.Stream()]


def sync():
    streams = kept if fix == "reuse_streams" else [torch.cuda.Stream() for _ in kept]
    for stream, half in zip(streams, weights.chunk(2), strict=True):
        with torch.cuda.stream(stream):
            packed = half.clone()  # ALLOCATES
        stream.synchronize()
    return packed.numel()


for _ in range(12):
    sync()
print("cached:", torch.cuda.memory_reserved() - torch.cuda.memory_allocated())
