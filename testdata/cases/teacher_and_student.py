"""Healthy, with two models of 512 MiB and 256 MiB. One line makes both, for two callers."""

import torch
from torch import nn


def build(count):
    layers = [nn.Linear(4096, 4096, bias=False, device="cuda") for _ in range(count)]  # ALLOCATES
    return nn.Sequential(*layers)


teacher = build(8)
student = build(4)
batch = torch.zeros(16, 4096, device="cuda")
with torch.no_grad():
    for _ in range(20):
        distance = (teacher(batch) - student(batch)).abs().mean()
print("peak:", torch.cuda.max_memory_allocated())
print("reserved:", torch.cuda.max_memory_reserved())
