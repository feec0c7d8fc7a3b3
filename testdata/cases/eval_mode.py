"""A forward pass with autograd on fills a card of 2 GiB. The argument says why autograd is on.

phases:  one line both trains and validates, and the validation lacks torch.no_grad().
frozen:  only a part of the model is in eval mode, and the model is trained.
teacher: the model is in eval mode, and only gives the targets for a smaller one.
"""

import os
import sys

import torch
from torch import nn

LARGE = 32768
layers = [layer for _ in range(16) for layer in (nn.Linear(1024, 1024), nn.GELU())]
model = nn.Sequential(nn.Sequential(*layers), nn.Dropout(), nn.Linear(1024, 10)).cuda()
student = nn.Sequential(nn.Sequential(nn.Linear(1024, 10))).cuda()
optimizer = torch.optim.SGD((student if sys.argv[1] == "teacher" else model).parameters())


def run(rows, learns):
    with torch.set_grad_enabled(learns or os.getenv("FIX") != "no_grad"):
        loss = model(torch.zeros(rows, 1024, device="cuda")).sum()  # ALLOCATES
    if learns:
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()


if sys.argv[1] == "phases":
    for learns, rows in ((True, 1024), (False, LARGE)):
        model.train(learns)
        for _ in range(3):
            run(rows, learns)
elif sys.argv[1] == "teacher":
    model.eval()
    run(LARGE, False)
else:
    model[0].eval()
    run(LARGE, True)
