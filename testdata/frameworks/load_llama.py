"""Loads a small Llama in several ways, and keeps the key-value cache of one forward pass."""

import collections
import copy
import os
import tempfile

import offline  # noqa: F401
import stopping
import torch
from transformers import LlamaConfig, LlamaForCausalLM

arguments = stopping.parser(__doc__, []).parse_args()

# Every tensor is under 1 MiB, so its block is its size rounded up to 512 bytes.
HIDDEN, LAYERS, TOKENS = 128, 2, 64
config = LlamaConfig(
    hidden_size=HIDDEN,
    intermediate_size=256,
    num_hidden_layers=LAYERS,
    num_attention_heads=4,
    vocab_size=1024,
    tie_word_embeddings=True,
    attn_implementation="eager",
)
models = {}
with tempfile.TemporaryDirectory() as folder:
    LlamaForCausalLM(config).save_pretrained(folder)
    load = LlamaForCausalLM.from_pretrained
    models["device_map"] = load(folder, device_map="cuda")
    models["auto"] = load(folder, device_map="auto", dtype=torch.bfloat16, max_memory={0: "1GiB"})
    models["moved"] = load(folder).cuda().half()
    models["copied"] = copy.deepcopy(models["moved"])
    whole = os.path.join(folder, "whole.pt")
    torch.save(load(folder), whole)
    models["torch_load"] = torch.load(whole, map_location="cuda", weights_only=False)
    with torch.device("meta"):
        models["assigned"] = LlamaForCausalLM(config).to_empty(device="cpu")
    torch.save(models["assigned"].state_dict(), whole)
    models["assigned"].load_state_dict(torch.load(whole, map_location="cuda"), assign=True)

with torch.no_grad():
    tokens = torch.zeros(1, TOKENS, dtype=torch.long, device="cuda")
    cache = models["device_map"](tokens, use_cache=True).past_key_values


def counters():
    by_module, seen = collections.Counter(), set()
    for model in models.values():
        for name, tensor in model.named_parameters():
            if tensor.is_cuda and tensor.data_ptr() not in seen:
                seen.add(tensor.data_ptr())
                by_module[name.rpartition(".")[0]] += -(-tensor.nbytes // 512) * 512
    return {
        "version": torch.__version__,
        "parameters": sum(by_module.values()),
        "by_module": by_module,
        "kv_cache": 2 * LAYERS * TOKENS * HIDDEN * 4,
    }


stopping.reach(stopping.EXIT, arguments, counters)
