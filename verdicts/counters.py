"""Checks by PyTorch's own counters that a program did what was planned.

Nothing here looks at a result of vramprof's.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any

from .plan import MIB
from .programs import Program

SIZE = r"([\d.]+) (bytes|KiB|MiB|GiB)"
UNITS = {"bytes": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}
FAILURE = {
    "request": f"Tried to allocate {SIZE}",
    "free": f"of which {SIZE} is free",
    "used": f"{SIZE} is allocated by PyTorch",
    "cached": f"{SIZE} is reserved by PyTorch but unallocated",
    "pools": f"{SIZE} allocated in private pools",
}

# For these, only a run without the fault shows that the fault is why the program failed.
CONTROLLED = ("no_backward", "fragmentation", "limit", "other_process")


class Counters:
    """What a program has logged, and the numbers in its first out-of-memory error."""

    def __init__(self, stdout: str, stderr: str) -> None:
        self.points: list[dict[str, Any]] = [
            json.loads(line) for line in stdout.splitlines() if line.startswith('{"point"')
        ]
        self.failure: dict[str, float] = {}
        if error := re.search("OutOfMemoryError: CUDA out of memory.*", stderr):
            for name, pattern in FAILURE.items():
                size = re.search(pattern, error[0])
                self.failure[name] = float(size[1]) * UNITS[size[2]] if size else 0

    def of(self, name: str, point: str = "step") -> list[Any]:
        return [p[name] for p in self.points if p["point"] == point]

    def cache_is_large(self) -> bool:
        """Tells whether half again as much was reserved as was ever used."""
        peaks = zip(self.of("peak_reserved"), self.of("peak_used"))
        return any(reserved > max(1.5 * used, used + 256 * MIB) for reserved, used in peaks)


def is_flat(c: Counters) -> bool:
    """Tells whether the last third of the steps holds no more than the steps before it did."""
    blocks, used = c.of("blocks"), c.of("used")
    cut = len(used) - len(used) // 3
    if max(blocks) > max(blocks[:cut]):
        return False
    # With batches of several lengths, the same number of blocks can be somewhat larger.
    return bool(max(used) <= 1.1 * max(used[:cut]))


def is_leak(p: Program, c: Counters) -> bool:
    # A loader fetches one batch ahead, so the last step holds less than the others.
    used = c.of("used")[: None if p.fails else -1]
    if len(used) < 6:
        return False
    floors = [min(used[len(used) * i // 4 :]) for i in range(4)]
    if floors != sorted(set(floors)):
        return False
    growth = used[-1] - used[0]
    return not p.fails or growth > max(0.25 * p.card, 2 * c.failure["cached"])


def is_garbage(p: Program, c: Counters) -> bool:
    left, used = sum(c.of("garbage", "exit")), c.of("used")
    if p.fails:
        return bool(left > 0.35 * p.card)
    drops = sum(before - after > 64 * MIB for before, after in zip(used, used[1:]))
    return bool(left > 128 * MIB or drops >= 3)


def is_stale(p: Program, c: Counters) -> bool:
    """The second trial is the same as the first, which has fitted."""
    left = c.of("used", "trial")
    return len(left) == 1 and left[0] > 0.3 * p.card


def is_model_state(p: Program, c: Counters) -> bool:
    return p.state > 1.2 * p.card and not c.of("used") and c.failure["cached"] < 0.15 * p.card


def is_working_set(p: Program, c: Counters) -> bool:
    between = max(c.of("used") + c.of("used", "ready") + [p.state])
    step = c.failure["used"] + c.failure["request"] - between
    return bool(max(between, c.failure["cached"]) < 0.25 * p.card and step > 0.5 * p.card)


def is_fragmented(p: Program, c: Counters) -> bool:
    return c.failure["cached"] + c.failure["pools"] > 0.3 * p.card


def is_cache_growth(p: Program, c: Counters) -> bool:
    reserved = c.of("reserved")
    return is_flat(c) and reserved[-1] - reserved[1] > max(0.25 * p.card, c.of("peak_used")[-1])


def is_crowded(p: Program, c: Counters) -> bool:
    f = c.failure
    return p.card - f["used"] - f["cached"] - f["free"] > 0.55 * p.card


def is_stray(p: Program, c: Counters) -> bool:
    return c.of("contexts", "ready") == [[1]] and c.of("contexts")[0] == [0, 1] and is_flat(c)


CHECKS: dict[str, Callable[[Program, Counters], bool]] = {
    "healthy": lambda p, c: is_flat(c) and len(c.of("contexts")[-1]) == 1,
    "leak": is_leak,
    "garbage": is_garbage,
    "stale": is_stale,
    "no_backward": lambda p, c: c.failure["cached"] < 0.2 * p.card,
    "model_state": is_model_state,
    "working_set": is_working_set,
    "fragmentation": is_fragmented,
    "cache_growth": is_cache_growth,
    "limit": lambda p, c: c.failure["free"] > c.failure["request"] + 0.25 * p.card,
    "other_process": is_crowded,
    "stray_context": is_stray,
}


def why_invalid(p: Program, c: Counters) -> str:
    """Returns why the program is no example of its truth, or nothing if it is one."""
    if bool(c.failure) != p.fails:
        return "it ran out of memory" if c.failure else "it did not run out of memory"
    if not CHECKS[p.cause](p, c):
        return f"its counters do not show {p.cause}"
    return ""
