"""A Llama runs out of memory in one of three ways. The arguments are the way and the batch size.

optimizer: weights, gradients and AdamW's state need about 19 GiB, at any batch size.
nograd:    the evaluation lacks torch.no_grad(). With it, the same batch fits.
backward:  one training step needs too much, about 1.55 GiB for each sample.
"""

import os
import sys

import torch
from transformers import LlamaConfig, LlamaForCausalLM

FIX = os.getenv("FIX")
case, batch = sys.argv[1], int(sys.argv[2])
sizes = (2048, 5632, 22, 16) if case == "optimizer" else (1024, 2816, 8, 1024)
hidden, inner, layers, tokens = sizes
config = LlamaConfig(
    hidden_size=hidden,
    intermediate_size=inner,
    num_hidden_layers=layers,
    num_attention_heads=16,
    vocab_size=32000,
    attn_implementation="eager",
)
with torch.device("cuda"):
    model = LlamaForCausalLM(config)
kind = torch.optim.SGD if FIX == "leaner_optimizer" else torch.optim.AdamW
optimizer = kind(model.parameters())
print("weights:", sum(weight.nbytes for weight in model.parameters()), flush=True)


def train_step(size):
    x = torch.zeros(size, tokens, dtype=torch.long, device="cuda")
    loss = model(input_ids=x, labels=x).loss  # ALLOCATES
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()


def evaluate(size):
    model.eval()
    x = torch.zeros(size, tokens, dtype=torch.long, device="cuda")
    with torch.set_grad_enabled(FIX != "no_grad"):
        return model(input_ids=x, labels=x).loss.item()


if FIX == "smaller_batch":
    batch //= 2
for _ in range(3):
    train_step(1 if case == "nograd" else batch)
if case == "nograd":
    evaluate(batch)
