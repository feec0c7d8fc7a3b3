"""The Llama with 8 layers that the benchmarks train."""

from collections.abc import Callable

import torch
from transformers import LlamaConfig, LlamaForCausalLM


def training_step() -> Callable[[], None]:
    config = LlamaConfig(
        hidden_size=512, intermediate_size=1408, num_hidden_layers=8, attn_implementation="eager"
    )
    with torch.device("cuda"):
        model = LlamaForCausalLM(config)
    optimizer = torch.optim.AdamW(model.parameters())
    tokens = torch.zeros(4, 256, dtype=torch.long, device="cuda")

    def step() -> None:
        optimizer.zero_grad()
        model(input_ids=tokens, labels=tokens).loss.backward()
        optimizer.step()

    return step
