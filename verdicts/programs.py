"""Turns a seed into a program and its truth."""

from __future__ import annotations

import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from string import Template
from typing import TypeVar

from . import cache, failures, healthy, leaks, models, script
from .plan import Plan, Truth, Unfit

Scenario = Callable[[Plan], Truth]
T = TypeVar("T")

# The weights of the healthy programs add up to 40, and all of them to 100.
SCENARIOS: dict[str, tuple[Scenario, float]] = {
    **{
        habit.__name__: (partial(healthy.healthy, habit=habit), weight)
        for habit, weight in healthy.HABITS.items()
    },
    **{
        f"leak_{form.__name__}{'_fails' * fails}": (
            partial(leaks.leak, form=form, fails=fails),
            weight * (0.5 if fails else 0.6),
        )
        for form, weight in leaks.FORMS.items()
        for fails in (False, True)
    },
    "leak_scalars": (partial(leaks.leak, form=leaks.scalars, fails=False), 1),
    "garbage": (partial(leaks.garbage, fails=False), 3),
    "garbage_fails": (partial(leaks.garbage, fails=True), 3),
    "stale": (failures.stale, 4.5),
    "no_backward": (failures.no_backward, 4.5),
    "model_state": (failures.model_state, 4),
    "working_set": (failures.working_set, 5),
    "limit": (failures.limit, 2),
    "other_process": (failures.other_process, 3),
    "stray_context": (failures.stray_context, 2.5),
    "new_streams": (cache.new_streams, 2.5),
    "pinched_segment": (cache.pinched_segment, 1),
    "side_stream": (cache.side_stream, 1),
    "graph_pools": (cache.graph_pools, 1),
}
LOOPS = {"hand": 42, "server": 22, "generate": 12, "trainer": 12, "lightning": 12}
FAMILIES: dict[type[models.Model], int] = {
    models.MLP: 26,
    models.CNN: 20,
    models.Llama: 18,
    models.BERT: 16,
    models.TransformersLlama: 11,
    models.TransformersBERT: 9,
}
DECODERS: dict[type[models.Model], int] = {models.Llama: 1, models.TransformersLlama: 1}


@dataclass
class Program:
    """What a recording keeps about its program, as JSON."""

    seed: int
    scenario: str
    model: str
    loop: str
    file: str
    source: str
    card: int
    devices: int
    neighbour: int
    state: int
    cause: str
    fails: bool
    lines: list[int]
    holders: list[str]
    also: list[str]
    pid: int = 0  # that of the other process, once it is known


def pick(rng: random.Random, weights: Mapping[T, float]) -> T:
    return rng.choices(list(weights), list(weights.values()))[0]


def draw(rng: random.Random, scenario: Scenario, control: bool) -> tuple[Plan, Truth]:
    """Draws sizes until they suit the scenario, and another model and loop if none do."""
    while True:
        loop = pick(rng, LOOPS)
        family = pick(rng, DECODERS if loop == "generate" else FAMILIES)
        for _ in range(60):
            plan = Plan(random.Random(rng.random()), loop, family, control)
            try:
                return plan, scenario(plan)
            except Unfit:
                continue


def generate(seed: int, control: bool = False) -> tuple[Program, str]:
    """Returns the program of a seed and its script. The control has no fault, and few steps."""
    rng = random.Random(seed)
    name = pick(rng, {name: weight for name, (_, weight) in SCENARIOS.items()})
    file = rng.choice(("train", "main", "run", "app", "experiment")) + ".py"
    source = rng.choice(("auto", "shim"))
    p, truth = draw(rng, SCENARIOS[name][0], control)
    if control:
        p.steps = min(p.steps, 3)
    text, tagged, names = script.write(p)
    program = Program(
        seed=seed,
        scenario=name,
        model=p.family.__name__,
        loop=p.loop,
        file=file,
        source=source,
        card=p.card,
        devices=p.device + 1,
        neighbour=p.neighbour,
        state=p.model.weights() * p.copies,
        cause=truth.cause,
        fails=truth.fails,
        lines=sorted({line for tag in truth.tags for line in tagged[tag]}),
        holders=[Template(holder).substitute(names) for holder in truth.holders],
        also=list(truth.also),
    )
    return program, text
