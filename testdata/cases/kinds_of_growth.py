"""Small loops with known verdicts. Each has a process of its own, and they share one import.

Usage: kinds_of_growth.py [NAME...]

Before a loop runs, this prints its process, its name and the truth: the kind of its one finding,
the start of its holder, and the advice that cures it. A loop with a cure then runs again, cured.
"""

import collections
import copy
import functools
import gc
import os
import sys

import torch
from torch import nn

LOOPS = {}
kept = []


def truth(kind="-", holder="-", cure="-"):
    return lambda loop: LOOPS.setdefault(loop.__name__, (loop, kind, holder, cure))


def mlp(depth=6):
    return nn.Sequential(
        *[m for _ in range(depth) for m in (nn.Linear(256, 256), nn.ReLU())]
    ).cuda()


def batch(rows=64):
    return torch.zeros(rows, 256, device="cuda")


def train(steps, model=None):
    model = model or mlp()
    for step in range(steps):
        out = model(batch())
        loss = out.square().mean()
        loss.backward()
        model.zero_grad()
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


@truth()
def one_forward_pass():
    kept.append(mlp(40)(batch()))


@truth()
def one_pass_through_a_plain_list():
    layers, x = [nn.Linear(256, 256).cuda() for _ in range(30)], batch()
    for layer in layers:
        x = layer(x)
    return x, layers


@truth()
def loading_through_a_conversion():
    kept.append(nn.Sequential(*[nn.Linear(256, 256).cuda().half() for _ in range(40)]))


@truth()
def ascending_lengths():
    model = mlp()
    for rows in range(16, 400, 16):
        kept[:] = [model(torch.cat([batch(rows), batch(rows)]))]


@truth()
def decoding_by_hand():
    model, token = Decoder().cuda(), batch(4)
    with torch.no_grad():
        for _ in range(60):
            token = model(token)
            kept.append(token.argmax(-1))


@truth()
def layers_that_are_unfrozen_one_by_one():
    model = mlp(10).requires_grad_(False)
    optimizer = torch.optim.AdamW(model.parameters())
    for layer in reversed(model[::2]):
        layer.requires_grad_(True)
        for _ in range(3):
            model(batch()).sum().backward()
            optimizer.step()
    return model, optimizer


@truth()
def search_over_ascending_widths():
    for width in range(256, 2560, 256):
        model = nn.Sequential(nn.Linear(256, width), nn.Linear(width, width)).cuda()
        optimizer = torch.optim.Adam(model.parameters())
        for _ in range(4):
            model(batch()).sum().backward()
            optimizer.step()


@truth()
def results_that_are_joined_at_the_end():
    model = mlp().requires_grad_(False)
    kept.append(torch.cat([model(batch()) for _ in range(40)]))


@truth()
def losses_that_are_stacked_at_the_end():
    return torch.stack([loss.detach() for _, _, loss in train(16)]).mean().item()


@truth()
def batch_that_doubles_beside_a_graph_of_every_other_step():
    model = mlp()
    for step in range(30):
        out = model(batch(64 << (step // 5)))
        if step % 2 == 0:
            out.sum().backward()


@truth()
def one_backward_pass_for_many_steps():
    cell, state, loss = mlp(2), batch(), 0
    for _ in range(40):
        state = cell(state)
        loss = loss + state.sum()
    loss.backward()


@truth()
def list_that_is_converted():
    old = [batch(1024) for _ in range(20)]
    while old:
        kept.append(old.pop().half())


@truth("leak", "kept[*]", "store_number")
def losses_in_a_list(cured=False):
    for _, _, loss in train(6):
        kept.append(loss.item() if cured else loss)


@truth("leak", "kept[*]")
def losses_from_the_closure_of_an_optimizer():
    model = mlp()
    optimizer = torch.optim.Adam(model.parameters())

    def closure():
        loss = model(batch()).sum()
        loss.backward()
        kept.append(loss.detach())

    for _ in range(12):
        optimizer.step(closure)


@truth("leak", "kept[*]")
def several_tensors_in_one_list():
    for _, out, loss in train(12):
        kept.append({"out": out.detach(), "best": out.argmax(-1), "loss": loss.detach()})


@truth("leak", "kept[*]")
def graphs_of_each_validation():
    model = mlp()
    for step, _, _ in train(30, model):
        kept.extend(model(batch()).sum() for _ in range(3 if step % 10 == 9 else 0))


@truth("leak", "kept[*]")
def joined_with_cat():
    kept.append(batch())
    for _, out, _ in train(12):
        kept[0] = torch.cat([kept[0], out.detach()])


@truth("leak", "kept[*]")
def copies_of_the_model():
    model = mlp()
    for step, _, _ in train(24, model):
        if step % 3 == 0:
            kept.append(copy.deepcopy(model.state_dict()))


@truth("leak", "kept[*]")
def models_that_their_last_losses_keep():
    for _ in range(8):
        kept.append(collections.deque(train(3), maxlen=1).pop()[2])


@truth("leak", "[garbage]{Result}")
def list_in_a_trainer_that_is_gone():
    trainer = Result(mlp())
    trainer.outs = [out.detach() for _, out, _ in train(10, trainer.tensor)]


@truth("leak", "[garbage]{Result}")
def list_in_a_trainer_whose_model_has_left_the_gpu():
    trainer = Result(mlp())
    trainer.outs = [out.detach() for _, out, _ in train(10, trainer.tensor)]
    trainer.tensor.cpu()


def watch(layer):
    seen = []
    return layer.register_forward_hook(lambda _module, _inputs, out: seen.append(out.detach()))


@truth("leak", "result", "remove_hook")
def hook_that_stays(cured=False):
    model = mlp()
    handle = watch(model[1])
    if cured:
        handle.remove()
    collections.deque(train(8, model), maxlen=0)
    return model


@truth("leak", "kept[*]{lru_cache", "bound_cache")
def unbounded_cache(cured=False):
    model = mlp(2).requires_grad_(False)
    kept.append(functools.lru_cache(4 if cured else None)(lambda _request: model(batch())))
    for request in range(30):
        kept[0](request)


@truth("freed_late", "[garbage]", "collect_garbage")
def cycles(cured=False):
    for _, out, _ in train(20):
        Result(out.detach().repeat(16, 1))
        if cured:
            gc.collect()


@truth("freed_late", "[garbage]")
def cycles_with_lists_that_are_never_collected():
    model = mlp()
    for _, out, _ in train(20, model):
        Result([out.detach().repeat(16, 1)])
    return model


gc.disable()
gc.freeze()  # This makes forks and collections quick.
for name in sys.argv[1:] or LOOPS:
    loop, kind, holder, cure = LOOPS[name]
    for arguments in [(), (True,)] if cure != "-" else [()]:
        if os.fork() == 0:
            answer = "- - -" if arguments else f"{kind} {holder} {cure}"
            print("loop:", os.getpid(), name, answer, flush=True)
            result = loop(*arguments)
            os._exit(0)
        if os.wait()[1] != 0:
            sys.exit(f"{name} has failed")
