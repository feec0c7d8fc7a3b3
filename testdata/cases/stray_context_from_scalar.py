"""A process works on GPU 1, and puts one number on the default device.

Truth: that makes a context on GPU 0. The argument says whether it happens "early", before the
process chooses its device, or "late", in each step. With "split", the model really has a small
layer on GPU 0, and nothing is wrong.
"""

import os
import sys

import torch

FIX, WHEN = os.getenv("FIX"), sys.argv[1]


def number(device):
    return torch.zeros(1, device=device)  # ALLOCATES


if FIX == "set_device_first":
    torch.cuda.set_device(1)
if WHEN == "early":
    best = number("cuda")
torch.cuda.set_device(1)
net = torch.nn.Linear(4096, 4096).cuda()
head = torch.nn.Linear(4096, 1, device="cuda:0" if WHEN == "split" else "cuda")
for _ in range(20):
    hidden = net(torch.zeros(16, 4096, device="cuda"))
    head(hidden.to(head.weight.device)).sum().backward()
    if WHEN == "late":
        count = number("cuda:1" if FIX == "use_own_device" else "cuda:0")
