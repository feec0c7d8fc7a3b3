"""Trains a model at a batch size, for the tests of `vramprof fit`.

    batch_sizes.py MODEL OPTIMIZER BATCH

Without arguments, it reads lines of the form `MODEL OPTIMIZER BATCH CAPACITY`, and answers each
with `fits` or `fails`. Each is a fork that is made before CUDA starts, so that it has a card of
its own and imports nothing again.
"""

import os
import re
import sys
import traceback

import torch
from torch import nn

STEPS = 4
OUT_OF_MEMORY = 3

torch.backends.cudnn.enabled = False  # The simulator's cuDNN has no convolutions.


def classifier(model, *sample):
    def loss(batch):
        labels = torch.zeros(batch, dtype=torch.long, device="cuda")
        return nn.functional.cross_entropy(
            model(torch.empty(batch, *sample, device="cuda")), labels
        )

    return model, loss


def mlp():
    hidden = [layer for _ in range(6) for layer in (nn.Linear(4096, 4096), nn.GELU())]
    return classifier(nn.Sequential(nn.Linear(784, 4096), *hidden, nn.Linear(4096, 10)), 784)


def cnn():
    layers, before = [], 3
    for width in 64, 128, 256:
        layers += [
            nn.Conv2d(before, width, 3, padding=1),
            nn.BatchNorm2d(width),
            nn.ReLU(),
            nn.MaxPool2d(2),
        ]
        before = width
    head = (
        nn.AdaptiveAvgPool2d(8),
        nn.Flatten(),
        nn.Linear(before * 64, 2048),
        nn.ReLU(),
        nn.Linear(2048, 1000),
    )
    return classifier(nn.Sequential(*layers, *head), 3, 320, 320)


def llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        hidden_size=768,
        intermediate_size=2048,
        num_hidden_layers=4,
        num_attention_heads=12,
        vocab_size=32000,
    )
    model = LlamaForCausalLM(config)

    def loss(batch):
        tokens = torch.zeros(batch, 256, dtype=torch.long, device="cuda")
        return model(input_ids=tokens, labels=tokens).loss

    return model, loss


MODELS = {"mlp": mlp, "cnn": cnn, "llama": llama}
OPTIMIZERS = {"adam": torch.optim.Adam, "sgd": torch.optim.SGD}


def train(model_name, optimizer_name, batch):
    with torch.device("cuda"):
        model, loss = MODELS[model_name]()
    optimizer = OPTIMIZERS[optimizer_name](model.parameters(), lr=0.001)
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss(int(batch)).backward()
        optimizer.step()


def answer(line):
    *arguments, os.environ["CUDASIM_CAPACITY"] = line.split()
    if os.fork() == 0:
        try:
            train(*arguments)
        except RuntimeError as error:
            if not re.search("out of memory|ALLOC_FAILED", str(error)):
                traceback.print_exc()
                os._exit(1)
            os._exit(OUT_OF_MEMORY)
        os._exit(0)
    return {0: "fits", OUT_OF_MEMORY: "fails"}[os.waitstatus_to_exitcode(os.wait()[1])]


if __name__ == "__main__":
    if sys.argv[1:]:
        train(*sys.argv[1:])
    else:
        from transformers import LlamaForCausalLM  # noqa: F401

        for line in sys.stdin:
            print(answer(line), flush=True)
