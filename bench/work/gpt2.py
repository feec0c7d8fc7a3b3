"""Trains transformers' GPT-2 as one rank of a job, and prints PyTorch's own counters."""

import os

import torch
import transformers

STEPS = 20

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
with torch.device("cuda"):
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config())
optimizer = torch.optim.AdamW(model.parameters())
# The ranks differ in the length of their sequences, so no two of them have the same blocks.
tokens = torch.zeros(4, 256 + 32 * int(os.environ["RANK"]), dtype=torch.long, device="cuda")
for _ in range(STEPS):
    optimizer.zero_grad()
    model(input_ids=tokens, labels=tokens).loss.backward()
    optimizer.step()
parameters = len(list(model.parameters()))
print("counters", torch.cuda.memory_allocated(), torch.cuda.max_memory_allocated(), parameters)
