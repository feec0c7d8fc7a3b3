"""Each step's result refers to itself through a callback, so only the collector frees it.

All but one block of 64 MiB are garbage. They fill a card of 4 GiB. On one of 80 GiB, the collector
comes in time.
"""

import gc
import os

import torch

FIX = os.getenv("FIX")


class Pending:
    def __init__(self, tensor):
        self.tensor = tensor
        self.callback = None if FIX == "break_cycle" else self.finish

    def finish(self):
        return self.tensor


gc.collect()
try:
    for _ in range(5000):
        pending = Pending(torch.empty(16 << 20, device="cuda"))  # ALLOCATES
finally:
    before = torch.cuda.memory_allocated()
    gc.collect()
    print("garbage:", before - torch.cuda.memory_allocated())
