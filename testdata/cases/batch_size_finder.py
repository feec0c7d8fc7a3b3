"""The program doubles its batch until it runs out of memory, and trains with the last that fit.

Nothing is wrong with it. The failure is caught, and is only the working set of a step.
"""

import torch

layers = [layer for _ in range(8) for layer in (torch.nn.Linear(1024, 1024), torch.nn.GELU())]
model = torch.nn.Sequential(*layers).cuda()


def step(rows):
    model(torch.zeros(rows, 1024, device="cuda")).sum().backward()  # ALLOCATES


rows = 4096
try:
    while True:
        step(2 * rows)
        rows *= 2
except torch.OutOfMemoryError:
    pass
for _ in range(10):
    step(rows)
