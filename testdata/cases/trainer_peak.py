"""A healthy run of Trainer on a Llama with eager attention. The argument is plain or lora.

The peak comes at the start of the backward pass. Most of it is activations: 5.2 GiB, of which the
attention layers have 2.5 GiB. The weights take 642 MiB. With LoRA, the gradients take 2 MiB.
"""

import sys
import tempfile

import torch
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainerCallback, TrainingArguments

config = LlamaConfig(
    hidden_size=1024,
    intermediate_size=2816,
    num_hidden_layers=8,
    num_attention_heads=16,
    vocab_size=32000,
    attn_implementation="eager",
)
with torch.device("meta"):
    model = LlamaForCausalLM(config)
model.to_empty(device="cuda")  # Filling the weights would only take time.
if sys.argv[1] == "lora":
    from peft import LoraConfig, get_peft_model

    model = get_peft_model(model, LoraConfig(r=16, target_modules=["q_proj", "v_proj"]))


class Counter(TrainerCallback):
    def on_optimizer_step(self, _arguments, state, _control, **_others):
        if state.global_step == 2:
            print(
                "gradients:", sum(p.grad.nbytes for p in model.parameters() if p.grad is not None)
            )


tokens = torch.zeros(1024, dtype=torch.long)
with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(
        folder,
        per_device_train_batch_size=4,
        max_steps=12,
        report_to=[],
        save_strategy="no",
        disable_tqdm=True,
        optim="adamw_torch_fused",
    )
    data = [{"input_ids": tokens, "labels": tokens}] * 64
    trainer = Trainer(model=model, args=arguments, train_dataset=data, callbacks=[Counter()])
    trainer.train()  # ALLOCATES
print("peak:", torch.cuda.max_memory_allocated())
print("reserved:", torch.cuda.max_memory_reserved())
