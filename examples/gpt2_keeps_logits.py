"""Trains GPT-2 for 12 steps, and keeps each step's logits to compute a metric later.

It needs PyTorch, Transformers and 8 GiB of GPU memory. It uses random weights and no network.
"""

import torch
from transformers import GPT2Config, GPT2LMHeadModel

with torch.device("cuda"):
    model = GPT2LMHeadModel(GPT2Config(attn_implementation="eager"))
model.loss_type = "ForCausalLM"
optimizer = torch.optim.AdamW(model.parameters())


def step():
    tokens = torch.randint(50257, (2, 512), device="cuda")
    output = model(tokens, labels=tokens)
    output.loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return {"loss": output.loss.item(), "logits": output.logits.detach()}


history = []
for _ in range(12):
    history.append(step())
