"""A captured model hands each layer's output of 128 MiB to a side stream with record_stream.

During a capture such blocks are not reused, so 24 layers reserve 3 GiB where 256 MiB would do.
It fails on 3 GiB.
"""

import os

import torch

x = torch.zeros(32 << 20, device="cuda")
side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
try:
    with torch.cuda.graph(graph):
        for _ in range(24):
            y = x * 2  # ALLOCATES
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                x.add_(y)
            if os.getenv("FIX") != "drop_record_stream":
                y.record_stream(side)
            torch.cuda.current_stream().wait_stream(side)
finally:
    stats = torch.cuda.memory_stats()
    print("cached:", stats["active_bytes.all.current"] - torch.cuda.memory_allocated())
