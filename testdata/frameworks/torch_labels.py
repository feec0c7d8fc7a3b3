"""Runs a small model in several ways, and notes where PyTorch says that each byte was allocated."""

import collections
import re

import stopping
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

arguments = stopping.parser(__doc__, []).parse_args()
WIDTH = 128


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(_context, x):
        return x * 2

    @staticmethod
    def backward(_context, gradient):
        return gradient * 2


class MLP(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(WIDTH, 4 * WIDTH)
        self.activation = nn.ReLU(inplace=True)
        self.down = nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x):
        x = self.up(x)
        x = self.activation(x)
        return self.down(x)


class Block(nn.Module):
    def __init__(self, norm):
        super().__init__()
        self.norm, self.mlp = norm, MLP()

    def forward(self, x):
        y = self.mlp(self.norm(x))
        y = nn.Tanh()(y)
        return x + y


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        shared = nn.LayerNorm(WIDTH)
        self.embedding = nn.Linear(WIDTH, WIDTH)
        self.layers = nn.ModuleList(Block(shared) for _ in range(3))

    def forward(self, x, run=lambda layer, x: layer(x)):
        x = self.embedding(x)
        for layer in self.layers:
            x = run(layer, x)
        return x.sin()


class Meter:
    """Adds what PyTorch allocates to the innermost of some keys."""

    def __init__(self):
        self.keys, self.counted, self.bytes = [], 0, collections.Counter()

    def count(self):
        total = torch.cuda.memory_stats_as_nested_dict()["allocated_bytes"]["all"]["allocated"]
        if self.keys and total > self.counted:
            self.bytes[self.keys[-1]] += total - self.counted
        self.counted = total

    def enter(self, key):
        self.count()
        self.keys.append(key)

    def leave(self):
        self.count()
        self.keys.pop()


def nodes_of(node, seen):
    if node is not None and node not in seen:
        seen.add(node)
        yield node
        for earlier, _ in node.next_functions:
            yield from nodes_of(earlier, seen)


def claim_nodes(tensor):
    """Notes the running module in the nodes that have none yet."""
    for node in nodes_of(getattr(tensor, "grad_fn", None), set()):
        node.metadata.setdefault("module", modules.keys[-1] if modules.keys else " ")


def watch(name, module):
    def before(_module, inputs):
        claim_nodes(inputs[0])
        modules.enter(f"{name} {type(module).__name__}")

    def after(_module, _inputs, output):
        claim_nodes(output)
        modules.leave()

    module.register_forward_pre_hook(before)
    module.register_forward_hook(after, always_call=True)


def forward_line(node):
    """Returns the innermost line of this file in the trace that anomaly mode keeps."""
    trace = "".join(node.metadata.get("traceback_", []))
    return re.findall(r'torch_labels.py", line (\d+)', trace)[-1]


def traced_step():
    with torch.autograd.set_detect_anomaly(True, check_nan=False):
        output = Scale.apply(model(batch))
    claim_nodes(output)
    nodes.enter("")

    def run_node(key):
        nodes.leave()
        nodes.enter(key)

    for node in nodes_of(output.grad_fn, set()):
        key = ""
        if not hasattr(node, "variable"):
            key = f"{node.name()} {forward_line(node)} {node.metadata['module']}"
        node.register_prehook(lambda _, key=key: run_node(key))
    output.backward(batch)
    nodes.leave()


def step(run):
    with torch.autocast("cuda", dtype=torch.float16):
        loss = model(batch, run).sum()
    passes.enter("backward")
    loss.backward()
    passes.leave()


def make_tensors():
    types = [torch.float32, torch.bfloat16, torch.int64, torch.bool, torch.complex64, torch.uint16]
    made = [torch.empty(3 + i, 5, 700, dtype=t, device="cuda") for i, t in enumerate(types)]
    made.append(torch.empty((), dtype=torch.float64, device="cuda"))
    made.append(torch.empty_strided((30, 70), (1, 30), dtype=torch.int16, device="cuda"))
    made.append(torch.empty(0, dtype=torch.float16, device="cuda").resize_(11, 130))
    made.append(torch.cat([made[0], made[0]]))
    made.append(torch.ones(2, 3, 4, 5, dtype=torch.int32).cuda())
    return made


def make_storage():
    """It follows a tensor of the same size, but is none."""
    torch.empty(1000)
    return torch.UntypedStorage(4000, device="cuda")


model, batch = Model().cuda(), torch.zeros(4, 32, WIDTH, device="cuda")
modules, nodes, passes = Meter(), Meter(), Meter()
for name, module in model.named_modules():
    watch(name, module)

model.layers[1].mlp(batch)
traced_step()
step(lambda layer, x: checkpoint(layer, x, use_reentrant=True))
step(lambda layer, x: checkpoint(layer, x, use_reentrant=False))
tensors, storage = make_tensors(), make_storage()


def describe(tensor):
    shape = "x".join(map(str, tensor.shape)) or "scalar"
    return f"{str(tensor.dtype).removeprefix('torch.')} {shape}"


def counters():
    return {
        "modules": modules.bytes,
        "nodes": nodes.bytes,
        "backward": passes.bytes["backward"],
        "tensors": [describe(tensor) for tensor in tensors],
    }


stopping.reach(stopping.EXIT, arguments, counters)
