"""A server captures a CUDA graph for each batch size, and then cannot get its KV cache on 8 GiB.

It captures the smallest first, into one pool, so no capture fits in what the earlier ones freed.
With the argument "apart", each graph has a pool of its own. Either way, the pools hold 4.3 GiB
that empty_cache() cannot release.
"""

import os
import sys

import torch
from torch import nn

fix = os.getenv("FIX")
is_apart = sys.argv[1:] == ["apart"]
net = nn.Sequential(nn.Linear(1024, 16384), nn.GELU(), nn.Linear(16384, 1024)).cuda()
inputs, outputs = (torch.zeros(4096, 1024, device="cuda") for _ in range(2))
pool = torch.cuda.graph_pool_handle()
if is_apart and fix != "share_graph_pool":
    pool = None
sizes = [256, 512] if fix == "fewer_graphs" else range(256, 4097, 256)
graphs = {}
with torch.no_grad():
    net(inputs[:8])  # cuBLAS must start outside a capture
    for size in sorted(sizes, reverse=is_apart or fix == "capture_largest_first"):
        graphs[size] = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graphs[size], pool=pool):
            outputs[:size] = net(inputs[:size])  # ALLOCATES
torch.cuda.empty_cache()
in_pools = [s for s in torch.cuda.memory_snapshot() if s["segment_pool_id"] != (0, 0)]
print("cached:", sum(s["total_size"] - s["allocated_size"] for s in in_pools))
kv_cache = [torch.empty(512 << 20, dtype=torch.uint8, device="cuda") for _ in range(12)]
for _ in range(200):
    graphs[256].replay()
    tokens = outputs[:256].argmax(-1)
