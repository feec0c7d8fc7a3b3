"""Faults that pile up memory step after step: leaks and garbage."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from .healthy import add_side_habit
from .loops import LOSS, under
from .models import Transformer
from .plan import MIB, Plan, Truth, need


@dataclass
class Growth:
    bytes: int  # for each step
    holder: str
    tag: str = "forward"


def keep_logits(p: Plan, empty: str, statement: str) -> Growth:
    need(p.loop != "generate")
    holder, name = p.container(empty)
    p.add("keep", statement.replace("HOLDER", holder))
    return Growth(p.logits_bytes(), name)


def in_list(p: Plan) -> Growth:
    return keep_logits(p, "[]", "HOLDER.append($logits.detach())")


def in_dict(p: Plan) -> Growth:
    return keep_logits(p, "{}", 'HOLDER[step] = {"output": $logits.detach(), "truth": $targets}')


def as_view(p: Plan) -> Growth:
    return keep_logits(p, "[]", "HOLDER.append($logits.detach()[0, :8])")


def in_closure(p: Plan) -> Growth:
    return keep_logits(p, "[]", "HOLDER.append(lambda value=$logits.detach(): value.mean())")


def now_and_then(p: Plan) -> Growth:
    every = p.rng.randint(2, 5)
    p.steps = every * p.rng.randint(12, 20)
    growth = keep_logits(p, "[]", under(f"if step % {every} == 0:", "HOLDER.append($logits.data)"))
    growth.bytes //= every
    return growth


def concatenated(p: Plan) -> Growth:
    need(p.loop != "generate")
    holder, name = p.container("torch.empty(0, device=DEVICE)", rebound=True)
    p.add("keep", f"{holder} = torch.cat([{holder}, $logits.detach().flatten()])  #@fault")
    return Growth(2 * p.logits_bytes(), name, "fault")


def scalars(p: Plan) -> Growth:
    need(p.trains)
    holder, name = p.container("[]")
    p.add("keep", f"{holder}.append($loss.detach())")
    return Growth(512, name)


def in_hook(p: Plan) -> Growth:
    holder, name = p.container("[]")
    hook = f"lambda module, args, output: {holder}.append(output.detach())"
    p.add("setup", f"{p.model.layer}.register_forward_hook({hook})")
    return Growth(p.hidden_bytes(), name)


def summed_loss(p: Plan) -> Growth:
    need(p.loop == "server")
    p.autograd, p.evaluating = True, False
    p.size_work(0.01, 0.06)
    holder, name = p.container("0", rebound=True)
    p.add("keep", f"{holder} += {LOSS}  #@forward")
    return Growth(p.batch * p.sample_bytes(autograd=True), name)


def in_callback(p: Plan) -> Growth:
    need(p.trains)
    holder, name = p.container("[]")
    weights = "{name: value.clone() for name, value in $model.state_dict().items()}"
    p.add("after", f"{holder}.append({weights})  #@fault")
    return Growth(p.model.weights(), name, "fault")


def sessions(p: Plan) -> Growth:
    need(p.loop == "generate")
    assert isinstance(p.model, Transformer)
    holder, name = p.container("{}")
    p.add("keep", f'{holder}[f"user{{step}}"] = past')
    return Growth(p.batch * (p.length + p.tokens) * p.model.keys_and_values(), name)


Form = Callable[[Plan], Growth]
FORMS: dict[Form, int] = {
    in_list: 3,
    in_dict: 2,
    as_view: 2,
    in_closure: 1,
    now_and_then: 1,
    concatenated: 2,
    in_hook: 3,
    summed_loss: 2,
    in_callback: 2,
    sessions: 2,
}


def size_run(p: Plan, growth: Growth, fails: bool) -> None:
    """Makes sure that the growth fills the card after many steps, or leaves much room."""
    if fails:
        steps = p.card // growth.bytes
        need(14 <= steps <= (30 if p.loop == "generate" else 100))
        p.steps = 3 * steps
    else:
        need(growth.bytes * p.steps < 0.45 * p.card)


def leak(p: Plan, form: Form, fails: bool) -> Truth:
    p.size_roomy()
    growth = form(p)
    size_run(p, growth, fails)
    if not fails:
        add_side_habit(p)
    return Truth("leak", fails, [growth.tag], [growth.holder])


CYCLES = (
    """
class Result:
    def __init__(self, value):
        self.value = value
        self.on_done = self.report

    def report(self):
        return self.value.shape


def publish(value):
    return Result(value).on_done()""",
    """
class Node:
    def __init__(self, parent=None, value=None):
        self.parent, self.value, self.children = parent, value, []
        if parent:
            parent.children.append(self)


def publish(value):
    return Node(Node(), value).value.shape""",
    """
def publish(value):
    problem = None
    try:
        raise KeyError("no subscriber")
    except KeyError as error:
        problem = error
    return problem is None""",
)

# It counts what the collector would free, and frees nothing.
LOG_GARBAGE = """
@atexit.register
def log_garbage():
    gc.set_debug(gc.DEBUG_SAVEALL)
    gc.collect()
    gc.set_debug(0)
    tensors = [item for item in gc.garbage if type(item) is torch.Tensor and item.is_cuda]
    log_memory("exit", garbage=sum(tensor.nbytes for tensor in tensors))
    gc.garbage.clear()
"""


def garbage(p: Plan, fails: bool) -> Truth:
    need(p.loop != "generate")
    p.size_roomy()
    p.add("definitions", p.rng.choice(CYCLES))
    p.add("definitions", LOG_GARBAGE)
    p.add("keep", "publish($logits.detach())")
    growth = Growth(p.logits_bytes(), "garbage")
    need(growth.bytes >= 16 * MIB)
    if not fails and p.rng.random() < 0.6:
        every = p.rng.randint(12, 20)
        p.steps = every * p.rng.randint(3, 4) + p.rng.randrange(every)
        p.add("after", under(f"if (step + 1) % {every} == 0:", "gc.collect()"))
    size_run(p, growth, fails)
    return Truth("garbage", fails, [growth.tag], [growth.holder])
