"""Feature extraction keeps the first token of each batch, on purpose.

Each slice of 96 KiB is a view that keeps 24 MiB. That is 1440 MiB for 5.6 MiB of features.
"""

import os

import torch
from transformers import BertConfig, BertModel

with torch.device("meta"):
    model = BertModel(BertConfig(num_hidden_layers=2, attn_implementation="eager")).eval()
model.to_empty(device="cuda")  # Filling the weights would only take time.
features = []
with torch.no_grad():
    for _ in range(60):
        tokens = torch.zeros(32, 256, dtype=torch.long, device="cuda")
        hidden = model(tokens).last_hidden_state  # ALLOCATES
        first = hidden[:, 0].detach()
        features.append(first.clone() if os.getenv("FIX") == "clone_view" else first)
print("kept:", sum(feature.untyped_storage().nbytes() for feature in features))
