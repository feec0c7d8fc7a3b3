"""The choices for one program, from which its script is written."""

from __future__ import annotations

import bisect
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from .models import Model, Transformer

MIB, GIB = 1 << 20, 1 << 30
CARDS = (2, 3, 4, 6, 8, 11, 12, 16, 24, 40, 80)
WIDTHS = range(128, 32768, 64)
TRAINING = ("hand", "trainer", "lightning")

# Each optimizer comes with the number of copies of the weights that training with it keeps.
OPTIMIZERS = {
    "AdamW($model.parameters(), lr=3e-4)": 4,
    "AdamW($model.parameters(), fused=True)": 4,
    "Adam($model.parameters(), foreach=False)": 4,
    "SGD($model.parameters(), lr=0.1, momentum=0.9)": 3,
    "RMSprop($model.parameters())": 3,
}

# A healthy program's containers get the same names as a leak's, so a name gives nothing away.
CONTAINERS = "history outputs seen records cache buffer results memo stats kept recent items store"


class Unfit(Exception):
    """These choices do not give a clear answer, so others are drawn."""


def need(condition: object) -> None:
    if not condition:
        raise Unfit


@dataclass
class Truth:
    """The right answer. A healthy program's `cause` is "healthy"."""

    cause: str
    fails: bool = False
    # The tags of the lines, and the names of the holders, of which the answer must have one.
    tags: Sequence[str] = ()
    holders: Sequence[str] = ()
    # Other causes that describe the same fault equally well.
    also: Sequence[str] = ()


@dataclass
class Plan:
    rng: random.Random
    loop: str
    family: type[Model]
    # The control is the same program without its fault.
    control: bool

    device: int = 0
    accumulate: int = 1
    autograd: bool = False  # whether a loop that does not train leaves autograd on
    evaluating: bool = True  # whether such a loop calls eval()
    autocast: bool = False
    catches: bool = False  # whether a server goes on after it has run out of memory
    trials: int = 1
    neighbour: int = 0  # the bytes that an untraced process holds
    sizes: str = "BATCH_SIZE, LENGTH"  # those of a step's batch; they can depend on `step`
    # Code for the places top, definitions, before, setup, keep, after and finish.
    slots: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def __post_init__(self) -> None:
        rng = self.rng
        self.card = rng.choice(CARDS) * GIB
        self.steps = rng.choice((16, 20, 24, 30, 40, 60, 100))
        self.tokens = rng.choice((12, 20, 32))
        if self.loop == "generate":
            self.steps = rng.choice((12, 16, 20))
        self.optimizer = rng.choice(list(OPTIMIZERS))
        self.in_main = self.loop not in ("trainer", "lightning") and rng.random() < 0.4
        self.inline = self.loop == "hand" and rng.random() < 0.5
        self.length = rng.choice((128, 192, 256, 384, 512))
        self.batch = 1
        self.model = self.family(0, rng.randint(2, 4), rng.choice((1000, 4096, 8000, 32000)))
        self.free_names = rng.sample(CONTAINERS.split(), 6)
        if self.loop == "server" and rng.random() < 0.7:
            self.sizes = "BATCH_SIZE, random.randint(LENGTH // 4, LENGTH)"

    @property
    def trains(self) -> bool:
        return self.loop in TRAINING

    @property
    def copies(self) -> int:
        return OPTIMIZERS[self.optimizer] if self.trains else 1

    def add(self, slot: str, code: str) -> None:
        self.slots[slot].append(code.strip("\n"))

    def container(self, value: str, rebound: bool = False) -> tuple[str, str]:
        """Defines a variable or an attribute. Returns the expression for it, and its name."""
        name = self.free_names.pop()
        if self.rng.random() < 0.35 or (rebound and not self.inline):
            owner = self.rng.choice(("tracker", "monitor", "context")) + "_" + name[0:3]
            self.add("setup", f"{owner} = types.SimpleNamespace({name}={value})")
            return f"{owner}.{name}", name
        self.add(self.rng.choice(["setup"] + ["definitions"] * (not rebound)), f"{name} = {value}")
        return name, name

    def share(self, low: float, high: float) -> int:
        return int(self.card * self.rng.uniform(low, high))

    def size_state(self, low: float, high: float) -> None:
        """Sets the width, so that weights and training state take this share of the card."""
        m = self.model
        weights = [self.family(width, m.depth, m.classes).weights() for width in WIDTHS]
        i = bisect.bisect(weights, self.share(low, high) // self.copies)
        need(0 < i < len(WIDTHS))
        m.width = WIDTHS[i - 1]
        need(m.weights() * self.copies >= low * self.card)
        # Lightning copies the model to the host when it ends, and that memory is real.
        need(self.loop != "lightning" or m.weights() < 100 * MIB)

    def sample_bytes(self, autograd: bool) -> int:
        m = self.model
        if self.loop == "generate" and isinstance(m, Transformer):
            positions = self.length + self.tokens
            if autograd:
                return positions * m.saved()
            return positions * m.keys_and_values() + self.length * m.transient()
        if autograd:
            return self.length * (m.saved() + (3 if self.trains else 1) * m.logits())
        return self.length * (m.transient() + m.logits())

    def batch_for(self, low: float, high: float, autograd: bool) -> int:
        """Returns a batch size with which one step takes this share of the card."""
        batch = self.share(low, high) // self.sample_bytes(autograd)
        need(2 <= batch <= self.model.largest_batch)
        need(batch * self.sample_bytes(autograd) >= low * self.card)
        return batch

    def size_work(self, low: float, high: float) -> None:
        self.batch = self.batch_for(low, high, self.trains or self.autograd)

    def size_roomy(self) -> None:
        self.size_state(0.02, 0.15)
        self.size_work(0.03, 0.2)
        if self.rng.random() < 0.2:
            self.add("top", 'os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"')

    def logits_bytes(self) -> int:
        return self.batch * (self.length * self.model.logits() or 4 * self.model.classes)

    def hidden_bytes(self) -> int:
        return self.batch * self.length * self.model.hidden()
