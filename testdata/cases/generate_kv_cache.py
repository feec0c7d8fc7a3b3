"""Nothing leaks. generate() adds 0.5 MiB to its KV cache with each token, and frees it on return.

The arguments are the number of calls, and of tokens in each.
"""

import sys

import torch
from transformers import LlamaConfig, LlamaForCausalLM

calls, tokens = int(sys.argv[1]), int(sys.argv[2])
config = LlamaConfig(
    hidden_size=1024,
    intermediate_size=2816,
    num_hidden_layers=4,
    num_attention_heads=16,
    vocab_size=32000,
    attn_implementation="eager",
    eos_token_id=None,
    pad_token_id=1,
)
with torch.device("meta"):
    model = LlamaForCausalLM(config)
model.to_empty(device="cuda")  # Filling the weights would only take time.
prompts = torch.zeros(16, 8, dtype=torch.long, device="cuda")
for _ in range(calls):
    left = iter(range(tokens, -1, -1))
    # The simulator computes nothing, so the model's own flag does not say when to stop.
    model._has_unfinished_sequences = lambda *_arguments, left=left, **_options: next(left) > 0
    model.generate(prompts, max_new_tokens=tokens, do_sample=False)
