"""Programs that have no bug, but need more than the card has. The first argument chooses one.

state    The weights take 1.5 GiB, and with gradients and Adam's state 6 GiB. The batch is tiny.
batch    A step on 16 sequences keeps 2.5 GiB of activations. Attention is fused already.
scores   The same step computes the whole matrices of attention scores, which add 2 GiB.
single   A step on one long sequence, with checkpointing, autocast and fused attention on.
tokens   The cache of keys and values grows to 4 GiB in one request.
pairs    One matrix of distances takes 4 GiB.
data     A data set of 2 GiB is copied to the GPU before the first step.
"""

import os
import sys

import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

FIX = os.getenv("FIX")


class Block(nn.Module):
    def __init__(self, width, is_fused):
        super().__init__()
        self.is_fused = is_fused
        self.project = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 3 * width), nn.GELU(), nn.Linear(3 * width, width)
        )

    def forward(self, x):
        q = self.project(x).unflatten(-1, (4, -1)).transpose(1, 2)
        if self.is_fused:
            mixed = functional.scaled_dot_product_attention(q, q, q)
        else:
            mixed = (q @ q.mT).softmax(-1) @ q
        return self.mlp(x + mixed.transpose(1, 2).flatten(2))


def train(blocks, shape, *, pieces=1, has_checkpoints=False, has_autocast=False):
    trainable = [p for p in blocks.parameters() if p.requires_grad]
    kind = torch.optim.Adafactor if FIX == "leaner_optimizer" else torch.optim.AdamW
    optimizer = kind(trainable, foreach=False)
    for _ in range(3):
        for _ in range(pieces):
            x = torch.zeros(shape, device="cuda", dtype=trainable[0].dtype)
            with torch.autocast("cuda", torch.float16, enabled=has_autocast):
                for block in blocks:
                    x = checkpoint(block, x, use_reentrant=False) if has_checkpoints else block(x)
            x.sum().backward()
        optimizer.step()
        optimizer.zero_grad()


def state():
    dtype = torch.bfloat16 if FIX == "half_precision_weights" else torch.float32
    count = 12 if FIX == "smaller_model" else 24
    layers = nn.ModuleList(nn.Linear(4096, 4096, device="cuda", dtype=dtype) for _ in range(count))
    if FIX == "freeze_weights":
        layers[:-1].requires_grad_(False)
    train(layers, (2, 4096))


def batch(is_fused=True):
    blocks = nn.ModuleList(Block(512, is_fused) for _ in range(8)).cuda()
    pieces = 4 if FIX == "smaller_batch" else 1
    train(
        blocks,
        (16 // pieces, 1024, 512),
        pieces=pieces,
        has_checkpoints=FIX == "activation_checkpointing",
        has_autocast=FIX == "mixed_precision",
    )


def scores():
    batch(is_fused=FIX == "fused_attention")


def single():
    blocks = nn.ModuleList(Block(512, True) for _ in range(8)).cuda()
    length = 2**16 if FIX == "smaller_inputs" else 2**18
    train(blocks, (1, length, 512), has_checkpoints=True, has_autocast=True)


@torch.no_grad()
def tokens():
    layers = nn.ModuleList(nn.Linear(4096, 4096, device="cuda") for _ in range(4))
    x = torch.zeros(512, 1, 4096, device="cuda")
    past_key_values = [(x, x) for _ in layers]
    for _ in range(16 if FIX == "fewer_tokens" else 64):
        for i, layer in enumerate(layers):
            past_key_values[i] = tuple(torch.cat([old, layer(x)], 1) for old in past_key_values[i])


def pairs():
    points = torch.zeros(32768, 64, device="cuda")
    for rows in points.chunk(8 if FIX == "smaller_pieces" else 1):
        (rows @ points.T).amax(1)


def data():
    samples = torch.empty(2**17, 4096)
    if FIX != "data_on_cpu":
        samples = samples.to("cuda")
    layer = nn.Linear(4096, 16, device="cuda")
    for rows in samples.split(64)[:20]:
        layer(rows.to("cuda")).sum().backward()


globals()[sys.argv[1]]()
print("peak:", torch.cuda.max_memory_allocated())
