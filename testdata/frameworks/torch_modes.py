"""Ends with modules in each mode, before any step of their optimizer."""

import torch

model = torch.nn.ModuleDict(
    {name: torch.nn.Linear(256, 256, bias=False) for name in ["frozen", "tied", "head"]}
)
model.twin = torch.nn.Linear(256, 256, bias=False)
model.cuda()
model.twin.weight = model.tied.weight
model.frozen.eval()
model.tied.eval()
optimizer = torch.optim.AdamW(model.head.parameters())
