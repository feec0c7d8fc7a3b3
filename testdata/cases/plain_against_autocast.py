"""Trains a Llama with or without autocast. Its softmax is in float32 both times."""

import sys

import torch
import transformers

config = transformers.LlamaConfig(
    vocab_size=8000,
    hidden_size=512,
    intermediate_size=1376,
    num_hidden_layers=4,
    num_attention_heads=8,
    attn_implementation="eager",
)
with torch.device("cuda"):
    model = transformers.LlamaForCausalLM(config)
ids = torch.zeros(4, 2048, dtype=torch.long, device="cuda")


def forward():
    return model(input_ids=ids, labels=ids).loss


if sys.argv[1] == "autocast":
    forward = torch.autocast("cuda", torch.bfloat16)(forward)
forward().backward()
print("peak:", torch.cuda.max_memory_allocated())
