"""PyTorch may use only a quarter of a card of 4 GiB, and a step needs half of it."""

import os

import torch

torch.cuda.set_per_process_memory_fraction(0.9 if os.getenv("FIX") == "raise_limit" else 0.25)
layers = [layer for _ in range(8) for layer in (torch.nn.Linear(1024, 1024), torch.nn.GELU())]
model = torch.nn.Sequential(*layers).cuda()
model(torch.zeros(32768, 1024, device="cuda")).sum().backward()  # ALLOCATES
