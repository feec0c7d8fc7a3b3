"""The autograd graphs of many passes fill a card of 2 GiB. The argument says why they are alive.

first:     the first sequence is too long for backpropagation through time.
later:     one long sequence follows short ones.
decoding:  the model is in eval mode, and its state carries the graph from token to token.
"""

import os
import sys

import torch
from torch import nn

FIX, LONG = os.getenv("FIX"), 200
cell = nn.Sequential(nn.Linear(1024, 1024), nn.GELU(), nn.Linear(1024, 1024), nn.Tanh()).cuda()


def unroll(length, learns):
    state, loss = torch.zeros(2048, 1024, device="cuda"), 0
    for position in range(1, length + 1):
        state = cell(state)  # ALLOCATES
        if learns:
            loss = loss + state.mean()
        if learns and (position == length or (FIX == "backward_sooner" and position % 10 == 0)):
            loss.backward()
            state, loss = state.detach(), 0


if sys.argv[1] == "decoding":
    cell.eval()
    with torch.set_grad_enabled(FIX != "no_grad"):
        unroll(LONG, learns=False)
else:
    optimizer = torch.optim.SGD(cell.parameters())
    for length in [10] * (4 if sys.argv[1] == "later" else 0) + [LONG]:
        unroll(length, learns=True)
        optimizer.step()
