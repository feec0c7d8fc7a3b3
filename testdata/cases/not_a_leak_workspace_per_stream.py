"""A graph is captured again and again, each time on a new stream.

PyTorch 2.11 keeps one cuBLAS workspace for each stream, but it has only 32 streams. So that is no
leak. PyTorch 2.16 frees the workspaces.
"""

import os

import torch

layer = torch.nn.Linear(256, 128, bias=False).cuda()
x, one = torch.zeros(256, 256, device="cuda"), torch.cuda.Stream()
with torch.no_grad():
    for _ in range(25):
        stream = one if os.getenv("FIX") == "one_stream" else torch.cuda.Stream()
        with torch.cuda.stream(stream):
            layer(x)  # ALLOCATES
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            layer(x)
        del graph
print("peak:", torch.cuda.max_memory_allocated())
