"""A Llama's training loop keeps each step's logits, 500 MiB, until a card of 24 GiB is full.

The root cause is the leak in history. The cache is small, and a smaller batch only delays the
failure. With FIX set, the loop keeps only the loss, on the CPU.
"""

import os

import torch
from transformers import LlamaConfig, LlamaForCausalLM

FIX = os.getenv("FIX")
config = LlamaConfig(
    hidden_size=1024,
    intermediate_size=2816,
    num_hidden_layers=1,
    num_attention_heads=16,
    vocab_size=32000,
    attn_implementation="eager",
)
with torch.device("cuda"):
    model = LlamaForCausalLM(config)
optimizer = torch.optim.AdamW(model.parameters())
history = []
x = torch.zeros(4, 1024, dtype=torch.long, device="cuda")
try:
    for _ in range(50):
        out = model(input_ids=x, labels=x)  # ALLOCATES
        out.loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        history.append(out.loss.cpu().detach() if FIX else out.logits.detach())
finally:
    print("kept:", sum(kept.nbytes for kept in history))
