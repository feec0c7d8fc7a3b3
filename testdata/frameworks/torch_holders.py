"""Keeps one tensor in each of many ways, and says which path leads to it. Each has its own size.

With --check it runs out of memory once, prints "ready", and reads the paths that were found from
standard input. It evaluates them, and then drops each holder and measures what that frees.
"""

import collections
import dataclasses
import functools
import gc
import io
import sys
import threading
import types

import holder_checks
import stopping
import torch
from holder_checks import new
from torch.utils.checkpoint import checkpoint

parser = stopping.parser(__doc__, [])
parser.add_argument("--check", action="store_true")
parser.add_argument("--ipython", action="store_true", help="also run cells in IPython's shell")
arguments = parser.parse_args()
gc.disable()

# Variables and containers.
plain = new("plain", dtype=torch.bfloat16)
in_list = [new("in_list[*]")]
in_tuple = (None, new("in_tuple[*]", dtype=torch.int64))
in_dict = {"logits": new("in_dict['logits']", drop="del in_dict['logits']"), "step": 1}
by_number = {7: new("by_number[*]")}
in_set = {new("in_set[*]")}
as_key = {new("as_key{key}"): 1}
recent = collections.deque([new("recent[*]")], maxlen=4)
history = [{"loss": new("history[*]['loss']", dtype=torch.float16)}]
grouped = collections.defaultdict(list, train=[new("grouped['train'][*]")])
Pair = collections.namedtuple("Pair", "first second")
pair = Pair(None, new("pair[*]"))
past_key_values = ((new("past_key_values[*][*]", category="kv_cache"), None),)
# Dropping one of two references frees nothing.
shared = new("shared", frees=False)
also_shared = [shared]


# Attributes.
class Plain:
    table = new("Plain.table", drop="del Plain.table")


class Slotted:
    __slots__ = ("slot",)


@dataclasses.dataclass
class Batch:
    inputs: torch.Tensor

    def method(self):
        pass


instance = Plain()
instance.field = new("instance.field", drop="del instance.field")
slotted = Slotted()
slotted.slot = new("slotted.slot")
batch = Batch(new("batch.inputs"))
space = types.SimpleNamespace(item=new("space.item"))
library = types.ModuleType("library")
library.state = new("library.state", drop="del library.state")


# Functions, frames and exceptions.
CAPTURED = "{closure captured of ...<lambda>}"


def make_closure(captured):
    return lambda: captured


def with_default(value=new("with_default.__defaults__[*]")):  # noqa: B008
    return value


@functools.lru_cache
def cached(_):
    return new("cached{lru_cache of cached}...")


def paused():
    local = new("generator{local local in paused}")
    yield
    yield local


def fail():
    doomed = new("error.__traceback__{local doomed in fail}")
    raise ValueError(doomed.shape)


def caught():
    try:
        fail()
    except ValueError as problem:
        return problem


def work():
    path = "{local busy in work}"
    busy = new(path, drop="finish.set(); worker.join()", dropped=path)
    started.set()
    finish.wait()
    return busy


closure = make_closure(new("closure" + CAPTURED))
cached(1)
partial = functools.partial(print, new("partial.args[*]"))
bound = Batch(new("bound.__self__.inputs")).method
generator = paused()
next(generator)
error = caught()
started, finish = threading.Event(), threading.Event()
worker = threading.Thread(target=work, daemon=True)
worker.start()
started.wait()


# Tensors that lead to others.
class Tagged(torch.Tensor):
    pass


view = new("view", seen_as="4").view(-1)[:4]
detached = new("detached", seen_as="2x1x1x1x1x1x1")[:, :1].detach().view(2, 1, 1, 1, 1, 1, 1)
storage = new("storage", seen_as="").untyped_storage()
subclass = new("subclass").as_subclass(Tagged)
tagged = torch.ones(1)
tagged.extra = new("tagged.extra")
leaf = new("leaf").requires_grad_()
leaf.grad = holder_checks.like(leaf, "leaf.grad")
sparse = torch.sparse_coo_tensor(
    torch.zeros(1, 2, dtype=torch.long, device="cuda"), new("sparse._values()"), (3, new.columns)
)
capsule = torch.utils.dlpack.to_dlpack(new("capsule{DLPack}"))
future = torch.futures.Future()
future.set_result(new("future.value()"))

# Modules and optimizers.
model = torch.nn.Sequential(torch.nn.Identity(), torch.nn.Identity())
model[1].weight = torch.nn.Parameter(new("model[*].weight", category="parameters", module="1"))
model.register_buffer("scale", new("model.scale", category="other"))
hooked = torch.nn.Identity()
hooked.register_forward_hook(make_closure(new("hooked._forward_hooks[*]" + CAPTURED)))
weight = torch.nn.Parameter(torch.ones(1, device="cuda"))
optimizer = torch.optim.SGD([weight], lr=1)
optimizer.state[weight]["moment"] = new("optimizer.state[*]['moment']", category="optimizer")


# Autograd graphs.
class Custom(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(saved("custom"))
        ctx.note = new("custom.grad_fn{ctx}.note", drop=None)
        return x.clone()


def saved(root, **options):
    return new(root + ".grad_fn{saved for backward}", category="activations", **options)


def start():
    return torch.ones(1, device="cuda", requires_grad=True)


loss = (start() * saved("loss")).sum()
total = 0
for _ in range(3):
    total = total + (start() * saved("total")).sum().mul(2).add(1)
node = (start() * new("node{saved for backward}", category="activations")).sum().grad_fn
indexed = start()[saved("indexed", dtype=torch.int64).zero_()].sum()
changed = torch.ones(2, 1 << 16, device="cuda")
changed[:, : new.next_columns()].mul_(start()).mul_(saved("changed"))
custom = Custom.apply(start()).sum()
of_leaf = new("of_leaf.grad_fn{leaf of the graph}").requires_grad_().sum()
with torch.autograd.graph.saved_tensors_hooks(lambda x: [x], lambda x: x[0]):
    packed = (start() * new("packed.grad_fn{saved for backward}[*]")).sum()
with_hook = start().sum()
with_hook.register_hook(make_closure(new("with_hook._backward_hooks[*]" + CAPTURED)))
reentrant = checkpoint(torch.mul, start(), saved("reentrant"), use_reentrant=True).sum()
rerun = checkpoint(
    torch.mul,
    start(),
    new("rerun.grad_fn{hook}{closure frame of ...", category="activations"),
    use_reentrant=False,
).sum()

# A cycle that nothing leads to.
cycle = Plain()
cycle.me, cycle.lost = cycle, new("[garbage]...lost", drop="gc.collect()", dropped="[garbage]")
del cycle

if arguments.ipython:
    from IPython.core.interactiveshell import InteractiveShell

    shell = InteractiveShell.instance(user_module=sys.modules[__name__])
    stdout, sys.stdout = sys.stdout, io.StringIO()
    # The cell's result is printed, and the simulator cannot compute what a tensor's text needs.
    shell.display_formatter.active_types = []
    shell.run_cell("new('Out[*]', frees=False, drop='del Out')", store_history=True).raise_error()
    for number in range(4):
        shell.run_cell(f"{number}", store_history=True)
    sys.stdout = stdout

if arguments.check:
    holder_checks.check(globals())
stopping.reach(stopping.EXIT, arguments, holder_checks.counters)
