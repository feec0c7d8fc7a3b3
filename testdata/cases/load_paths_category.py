"""Nothing leaks. All memory is a model's weights, 174 MiB, which are loaded straight to the GPU."""

import tempfile

from transformers import LlamaConfig, LlamaForCausalLM

config = LlamaConfig(
    hidden_size=512,
    intermediate_size=1408,
    num_hidden_layers=4,
    num_attention_heads=8,
    vocab_size=32000,
    attn_implementation="eager",
)
with tempfile.TemporaryDirectory() as folder:
    LlamaForCausalLM(config).save_pretrained(folder)
    model = LlamaForCausalLM.from_pretrained(folder, device_map="cuda")
print("weights:", sum(p.nbytes for p in model.parameters()))
