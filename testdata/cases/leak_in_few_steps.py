"""Each step keeps 470 MiB of logits, so a card of 2 GiB is full in the third step."""

import os

import torch
from torch import nn

model = nn.Sequential(nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 30000)).cuda()
optimizer = torch.optim.SGD(model.parameters())
seen = []


def step():
    logits = model(torch.zeros(4096, 64, device="cuda"))  # ALLOCATES
    logits.square().sum().item()
    logits[0].sum().backward()
    optimizer.step()
    seen.append(logits.sum().item() if os.getenv("FIX") else logits.detach())


for _ in range(6):
    step()
