"""Leaks tensors with transformers imported, and prints its longest pause and its CPU time.

The loop never sleeps. Now and then it runs new code, for which it needs an answer from vramprof.
"""

import sys
import time

import torch
from transformers import LlamaForCausalLM, Trainer  # noqa: F401

SECONDS = float(sys.argv[1])
history = [torch.empty(1 << 20, device="cuda")]
torch.empty(256, device="cuda")

longest = 0.0
began = last = grown = time.perf_counter()
while last - began < SECONDS:
    torch.empty(256, device="cuda")
    if last - grown > 0.05:
        history.append(eval(f"torch.empty(1 << 16, device='cuda') # {len(history)}"))
        grown = last
    now = time.perf_counter()
    longest, last = max(longest, now - last), now
print("result", longest, time.process_time())
print("exits at", time.time(), flush=True)
