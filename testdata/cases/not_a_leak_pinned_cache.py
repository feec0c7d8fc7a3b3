"""No leak. Layers are swapped to the CPU with non_blocking=True, and then the model is dropped.

The copies are pinned, and PyTorch's pinned cache keeps all 1.5 GiB, free for reuse.
With the argument "blocking", the copies are in pageable memory, and nothing is pinned.
"""

import gc
import sys
import time

import torch

blocks = [
    torch.nn.Linear(4096, 4096, bias=False, device="meta").to_empty(device="cuda")
    for _ in range(24)
]
x = torch.zeros(16, 4096, device="cuda")
with torch.no_grad():
    for pause in 0, 2:
        # On a slow machine, the first pass would otherwise be nearly the whole run.
        time.sleep(pause)
        for block in blocks:
            x = block.cuda()(x)
            block.to("cpu", non_blocking="blocking" not in sys.argv)
del blocks, block
gc.collect()
torch.cuda.synchronize()
print("pinned:", torch.cuda.host_memory_stats().get("allocated_bytes.current", 0))
