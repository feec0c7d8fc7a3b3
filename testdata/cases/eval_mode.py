"""A forward pass with autograd on fills a card of 2 GiB. The argument says why autograd is on.

phases:     one line both trains and validates, and the validation lacks torch.no_grad().
inference:  the program only predicts, and lacks torch.no_grad().
frozen:     only a part of the model is in eval mode, and the model is trained.
untouched:  the model is trained in eval mode, as one from from_pretrained is without train().
"""

import os
import sys

import torch
from torch import nn

FIX = os.getenv("FIX")
case = sys.argv[1]
LARGE = 32768
layers = [layer for _ in range(16) for layer in (nn.Linear(1024, 1024), nn.GELU())]
model = nn.Sequential(nn.Sequential(*layers), nn.Linear(1024, 10)).cuda()
optimizer = None if case == "inference" else torch.optim.Adam(model.parameters())


def run(rows, learns):
    with torch.set_grad_enabled(learns or FIX != "no_grad"):
        loss = model(torch.zeros(rows, 1024, device="cuda")).sum()  # ALLOCATES
    if learns:
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()


if case == "phases":
    for phase, rows, steps in (("train", 1024, 200), ("val", LARGE, 2)):
        model.train(phase == "train")
        for _ in range(steps):
            run(rows, phase == "train")
elif case == "inference":
    model.eval()
    run(LARGE, False)
elif case == "frozen":
    model[0].eval()
    run(LARGE, True)
else:
    model.eval()
    for rows in (1024, 1024, LARGE):
        run(rows, True)
