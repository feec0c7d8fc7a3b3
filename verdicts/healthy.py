"""Healthy programs, with habits that can look like a fault."""

from __future__ import annotations

from collections.abc import Callable

from .loops import block, under
from .plan import Plan, Truth, need


def period(p: Plan) -> int:
    """Returns a number of steps that fits into the run at least four times."""
    return p.rng.randint(2, max(2, p.steps // p.accumulate // 4))


def accumulation(p: Plan) -> None:
    need(p.trains)
    p.accumulate = p.rng.choice((2, 4, 8))
    p.steps = p.accumulate * p.rng.randint(8, 14)


def evaluation(p: Plan) -> None:
    need(p.trains)
    batches = p.rng.randint(2, 8)
    need(batches * p.logits_bytes() < p.card // 8)
    p.add(
        "definitions",
        f"""
@torch.no_grad()
def validate($model):
    $model.eval()
    gathered = []
    for _ in range({batches}):
        $inputs, $targets = $make_batch()
        gathered.append({p.model.call})
    $model.train()
    return torch.cat(gathered).mean().item()""",
    )
    p.add("after", under(f"if (step + 1) % {max(period(p), 4)} == 0:", "validate($model)"))


def moving_average(p: Plan) -> None:
    need(p.trains)
    p.add("setup", "average = copy.deepcopy($model).requires_grad_(False)")
    update = p.rng.choice(("a.lerp_(b.detach(), 0.01)", "a.data = 0.99 * a.data + 0.01 * b.data"))
    p.add("after", under("for a, b in zip(average.parameters(), $model.parameters()):", update))


def best_state(p: Plan) -> None:
    need(p.trains)
    best, _ = p.container("{}")
    keep = f'{best}["weights"] = copy.deepcopy($model.state_dict())'
    p.add("after", under("if step == 0 or random.random() < 2 / (step + 1):", keep))


def bound(p: Plan) -> int:
    """Returns the size of a cache that is full after a third of the run at the latest."""
    need(p.loop != "generate")
    size = p.rng.randint(3, p.steps // 3)
    need(size * p.logits_bytes() < p.card // 4)
    return size


def deque(p: Plan) -> None:
    recent, _ = p.container(f"collections.deque(maxlen={bound(p)})")
    p.add("keep", f"{recent}.append($logits.detach())")


def trimmed_list(p: Plan) -> None:
    recent, _ = p.container("[]")
    p.add("keep", block(f"{recent}.append($logits.detach())", f"del {recent}[:-{bound(p)}]"))


def cleared_list(p: Plan) -> None:
    gathered, _ = p.container("[]")
    size = min(bound(p), p.steps // 4)
    p.add("keep", under(f"if len({gathered}) == {size}:", f"{gathered}.clear()"))
    p.add("keep", f"{gathered}.append($logits.detach())")


def lru_cache(p: Plan) -> None:
    size = p.rng.randint(3, max(3, p.steps // p.accumulate // 3))
    p.add(
        "definitions",
        f"""
@functools.lru_cache(maxsize={size})
def table_for(key):
    return torch.randn({p.share(0.02, 0.15) // size // 4}, device=DEVICE)""",
    )
    p.add("after", "table_for(step).sum()")


def loading(p: Plan) -> None:
    count = p.rng.randint(10, 200)
    shard = f"torch.randn({p.share(0.05, 0.25) // count // 4}, device=DEVICE)"
    name = p.free_names.pop()
    p.add(
        "before",
        block(f"{name} = []", under(f"for _ in range({count}):", f"{name}.append({shard})")),
    )


def ascending_lengths(p: Plan) -> None:
    need(p.loop in ("server", "generate", "hand") and not p.inline and not p.slots["keep"])
    need(p.length >= 2 * p.steps)
    p.sizes = "BATCH_SIZE, 16 + (LENGTH - 16) * (step + 1) // STEPS"


def one_generate_call(p: Plan) -> None:
    need(p.loop == "generate")
    p.steps, p.tokens = 1, p.rng.choice((50, 100, 200, 300))
    p.length = p.rng.choice((8, 32, 128))
    p.size_work(0.05, 0.3)


def short_run(p: Plan) -> None:
    p.steps = p.rng.randint(1, 5)


def second_device(p: Plan) -> None:
    need(p.loop not in ("trainer", "lightning"))
    p.device = 1
    p.add("before", "torch.cuda.set_device(DEVICE)")


def nothing(p: Plan) -> None:
    pass


Habit = Callable[[Plan], None]
# These can be added to any program that has room for them.
SIDE_HABITS: tuple[Habit, ...] = (evaluation, moving_average, best_state, loading)
HABITS: dict[Habit, int] = {
    nothing: 2,
    accumulation: 3,
    evaluation: 3,
    moving_average: 2,
    best_state: 3,
    deque: 4,
    trimmed_list: 2,
    cleared_list: 2,
    lru_cache: 3,
    loading: 2,
    ascending_lengths: 5,
    one_generate_call: 4,
    short_run: 3,
    second_device: 2,
}


def add_side_habit(p: Plan, besides: Habit = nothing) -> None:
    habit = p.rng.choice(SIDE_HABITS)
    if p.rng.random() < 0.35 and p.trains and habit is not besides:
        habit(p)


def healthy(p: Plan, habit: Habit) -> Truth:
    p.size_roomy()
    p.autocast = p.trains and p.rng.random() < 0.2
    habit(p)
    add_side_habit(p, habit)
    return Truth("healthy")
