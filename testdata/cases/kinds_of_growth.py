"""Small loops with known verdicts. Each runs in a process of its own, which shares the import of PyTorch.

Usage: kinds_of_growth.py [NAME...]

Before a loop runs, this prints its process, its name and the truth: the kind of its one finding and the start of its
holder, or "none" if nothing is wrong.
"""

import collections
import copy
import functools
import gc
import importlib
import os
import random
import sys

import torch
from torch import nn

LOOPS = {}
kept = []


def truth(kind, holder=""):
    return lambda loop: LOOPS.setdefault(loop.__name__, (loop, kind, holder))


def mlp(depth=6):
    return nn.Sequential(*[m for _ in range(depth) for m in (nn.Linear(256, 256), nn.ReLU())]).cuda()


def batch(rows=64):
    return torch.zeros(rows, 256, device="cuda")


def train(steps, model=None):
    model = model or mlp()
    optimizer = torch.optim.Adam(model.parameters(), foreach=True)
    for step in range(steps):
        out = model(batch())
        loss = out.square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        yield step, out, loss


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.keys, self.values = nn.Linear(256, 256), batch(1), batch(1)

    def forward(self, x):
        x = self.layer(x).relu().tanh()
        self.keys = torch.cat([self.keys, x])
        self.values = torch.cat([self.values, x])
        return (x @ self.keys.T).softmax(-1) @ self.values


class Result:
    def __init__(self, tensor):
        self.tensor, self.me = tensor, self


@truth("none")
def three_steps():
    collections.deque(train(3), maxlen=1)


@truth("none")
def one_forward_pass():
    kept.append(mlp(40)(batch()))


@truth("none")
def loading_through_a_conversion():
    kept.append(nn.Sequential(*[nn.Linear(256, 256).cuda().half() for _ in range(40)]))


@truth("none")
def ascending_lengths():
    model = mlp()
    for rows in range(16, 400, 16):
        kept[:] = [model(torch.cat([batch(rows), batch(rows)]))]


@truth("none")
def bounded_queue():
    recent = collections.deque(maxlen=22)
    for _, out, _ in train(30):
        recent.append(out.detach())


@truth("none")
def cache_of_random_lengths():
    model, masks, lengths = mlp(2), {}, random.Random(0)
    for _ in range(150):
        rows = lengths.randrange(1, 25)
        if rows not in masks:
            masks[rows] = batch(rows)
        model(masks[rows])


@truth("none")
def results_cleared_each_epoch():
    for step, out, _ in train(55):
        kept.append(out.detach().repeat(16, 1))
        if step % 15 == 14:
            kept.clear()


@truth("none")
def decoding_by_hand():
    model, token = Decoder().cuda(), batch(4)
    with torch.no_grad():
        for _ in range(60):
            token = model(token)
            kept.append(token.argmax(-1))


@truth("none")
def features_made_before_training():
    model = mlp(2)
    with torch.no_grad():
        kept.extend(model(batch()) for _ in range(20))
    collections.deque(train(20), maxlen=1)


@truth("leak", "kept[*]")
def losses_in_a_list():
    for _, _, loss in train(6):
        kept.append(loss)


@truth("leak", "kept[*]")
def several_tensors_in_one_list():
    for _, out, loss in train(12):
        kept.append({"out": out.detach(), "best": out.argmax(-1), "loss": loss.detach()})


@truth("leak", "kept[*]")
def every_fifth_step():
    for step, out, _ in train(40):
        if step % 5 == 0:
            kept.append(out.detach())


@truth("leak", "kept[*]")
def in_each_validation():
    model = mlp()
    for step, _, _ in train(30, model):
        for _ in range(3 if step % 10 == 9 else 0):
            kept.append(model(batch()).sum())


@truth("leak", "kept[*]")
def joined_with_cat():
    kept.append(batch())
    for _, out, _ in train(12):
        kept[0] = torch.cat([kept[0], out.detach()])


@truth("leak", "kept[*]")
def beside_ascending_lengths():
    model = mlp()
    for rows in range(16, 400, 16):
        kept.append(model(batch(rows)).detach())


@truth("leak", "kept[*]")
def copies_of_the_model():
    model = mlp()
    for step, _, _ in train(24, model):
        if step % 3 == 0:
            kept.append(copy.deepcopy(model.state_dict()))


@truth("leak", "kept[*]")
def by_a_hook():
    model = mlp()
    for layer in model:
        layer.register_forward_hook(lambda _module, _inputs, out: kept.append(out.detach()))
    collections.deque(train(8, model), maxlen=1)


@truth("leak")
def in_a_local_list():
    outs = [out.detach() for _, out, _ in train(20)]
    del outs
    mlp(1)(batch())


@truth("leak", "kept[*]")
def unbounded_cache():
    model = mlp(2).requires_grad_(False)
    kept.append(functools.cache(lambda request: model(batch())))
    for request in range(30):
        kept[0](request)


@truth("freed_late", "[garbage]")
def cycles():
    gc.disable()
    for _, out, _ in train(20):
        Result(out.detach().repeat(16, 1))


@truth("held_at_exit", "kept[*]")
def too_few_steps():
    for _, out, _ in train(3):
        kept.append(out.detach())


importlib.import_module("torch._dynamo")  # which the first optimizer would import in each process
for name in sys.argv[1:] or LOOPS:
    if os.fork() == 0:
        run, kind, holder = LOOPS[name]
        print("loop:", os.getpid(), name, kind, holder, flush=True)
        run()
        break
    if os.wait()[1] != 0:
        sys.exit(f"{name} has failed")
