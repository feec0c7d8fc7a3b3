"""Trains a Llama with transformers' Trainer, runs out of memory once, and ends with gradients."""

import collections
import contextlib
import tempfile

import offline  # noqa: F401
import stopping
import torch
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

parser = stopping.parser(__doc__, [])
parser.add_argument("--mode", choices=["plain", "lora", "checkpointing", "bf16"], default="plain")
parser.add_argument("--fail-in", choices=["forward", "backward", "nothing"], default="nothing")
arguments = parser.parse_args()

# The weights are wide, so that cuBLAS's workspaces, which no object holds, are a small share.
HIDDEN, INNER, LAYERS, HEADS, WORDS, RANK, TOKENS = 4096, 8192, 3, 32, 32768, 16, 512


def make_model():
    config = LlamaConfig(
        hidden_size=HIDDEN,
        intermediate_size=INNER,
        num_hidden_layers=LAYERS,
        num_attention_heads=HEADS,
        vocab_size=WORDS,
        attn_implementation="eager",
    )
    with torch.device("cuda"):
        model = LlamaForCausalLM(config)
    if arguments.mode == "lora":
        from peft import LoraConfig, get_peft_model

        return get_peft_model(model, LoraConfig(r=RANK, target_modules=["q_proj", "v_proj"]))
    return model


def worked_out():
    """The sizes that follow from the model's dimensions. A block is a multiple of 512 bytes."""
    weights = [WORDS * HIDDEN] * 2 + [HIDDEN]
    weights += ([HIDDEN * HIDDEN] * 4 + [HIDDEN * INNER] * 3 + [HIDDEN] * 2) * LAYERS
    adapters = [HIDDEN * RANK] * 4 * LAYERS if arguments.mode == "lora" else []
    trained = adapters or weights
    return {
        "parameters": 4 * sum(weights + adapters),
        "gradients": 4 * sum(trained),
        # Fused AdamW has two moments and a step count for each parameter.
        "optimizer": 2 * 4 * sum(trained) + 512 * len(trained),
    }


class ModuleMeter:
    """Adds what PyTorch allocates between forward hooks to the innermost running module."""

    def __init__(self, model):
        self.running, self.counted, self.bytes = [], 0, collections.Counter()
        self.classes = {name: type(module).__name__ for name, module in model.named_modules()}
        for name, module in model.named_modules():
            module.register_forward_pre_hook(lambda *_, name=name: self.enter(name))
            module.register_forward_hook(lambda *_: self.leave(), always_call=True)

    def count(self):
        total = torch.cuda.memory_stats_as_nested_dict()["allocated_bytes"]["all"]["allocated"]
        if self.running and total > self.counted:
            self.bytes[self.running[-1]] += total - self.counted
        self.counted = total

    def enter(self, name):
        self.count()
        self.running.append(name)

    def leave(self):
        self.count()
        self.running.pop()


def refuse_growth(*_):
    """From now on, a request fails if the cache cannot serve it, whatever the card's size."""
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(0.0)


def on_output(_module, _inputs, output):
    if arguments.fail_in == "forward":
        refuse_growth()
    else:
        output.register_hook(refuse_growth)


model = make_model()
meter = ModuleMeter(model)
tokens = torch.zeros(TOKENS, dtype=torch.long)
folder = tempfile.TemporaryDirectory()
trainer = Trainer(
    model=model,
    train_dataset=[{"input_ids": tokens, "labels": tokens}] * 8,
    args=TrainingArguments(
        folder.name,
        per_device_train_batch_size=2,
        max_steps=2,
        optim="adamw_torch_fused",
        gradient_checkpointing=arguments.mode == "checkpointing",
        bf16=arguments.mode == "bf16",
        report_to=[],
        save_strategy="no",
        disable_tqdm=True,
    ),
)
trainer.train()

batch = {"input_ids": tokens.repeat(2, 1), "labels": tokens.repeat(2, 1)}
failed = False
if arguments.fail_in != "nothing":
    middle = next(m for name, m in model.named_modules() if name.endswith("layers.1.mlp"))
    with middle.register_forward_hook(on_output), contextlib.suppress(torch.OutOfMemoryError):
        failed = True
        trainer.training_step(model, batch)
        failed = False
    torch.cuda.set_per_process_memory_fraction(1.0)
# Trainer drops the gradients after each step of the optimizer, so the last step has none of that.
trainer.training_step(model, batch)


def counters():
    return {
        "version": torch.__version__,
        "memory_allocated": torch.cuda.memory_allocated(),
        "failed": failed,
        "forward_bytes": meter.bytes,
        "classes": meter.classes,
        **worked_out(),
    }


stopping.reach(stopping.EXIT, arguments, counters)
