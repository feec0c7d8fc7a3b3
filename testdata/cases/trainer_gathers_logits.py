"""Trainer gathers the logits of all batches for compute_metrics, which fills a card of 512 MiB.

The sizes are small, because the cure copies the logits into the host's real memory.
"""

import os

import torch
from transformers import Trainer, TrainingArguments


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = torch.nn.Embedding(10, 16384)

    def forward(self, input_ids, labels):
        logits = self.embedding(input_ids)
        return {"loss": logits.mean(), "logits": logits}


tokens = torch.zeros(64, dtype=torch.long)
arguments = TrainingArguments(
    "trainer",
    per_device_eval_batch_size=2,
    eval_accumulation_steps=1 if os.getenv("FIX") == "move_to_cpu" else None,
    disable_tqdm=True,
)
samples = [{"input_ids": tokens, "labels": tokens}] * 48
Trainer(Model(), arguments, eval_dataset=samples, compute_metrics=lambda _: {}).evaluate()
