"""Prints the confusion matrix, the misses and the figures of a corpus."""

from __future__ import annotations

import textwrap
from collections import Counter
from pathlib import Path

from .counters import CHECKS
from .judge import Verdict
from .plan import GIB


def print_matrix(verdicts: list[Verdict]) -> None:
    cells = Counter(((v.program.cause, v.program.fails), v.said) for v in verdicts)
    order = list(CHECKS)
    rows = sorted({row for row, _ in cells}, key=lambda row: (order.index(row[0]), row[1]))
    said = {column for _, column in cells}
    columns = [cause for cause in order if cause in said] + sorted(said - set(order))
    print("The rows are the truth, and the columns are vramprof's answer.\n")
    for i, column in enumerate(columns):
        print(" " * 22 + "   |" * i + "   " + column)
    for row in rows:
        name = row[0] + ", fails" * row[1]
        print(f"{name:22}" + "".join(f"{cells[row, column] or '.':>4}" for column in columns))


def print_miss(v: Verdict) -> None:
    p = v.program
    print(f"\nSeed {p.seed}: {p.scenario}, {p.model}, {p.loop}, {p.card // GIB} GiB, {p.source}")
    places = [f"{p.file}:{line}" for line in p.lines] + p.holders + [f"PID {p.pid}"] * bool(p.pid)
    print(f"  The truth is {p.cause}" + f" ({', '.join(places)})" * bool(places) + ".")
    said = f"The answer is {v.said}{', in the wrong place' * v.right_cause}. {v.message}"
    print(textwrap.indent(textwrap.fill(said, 98, max_lines=3), "  "))


def print_figure(name: str, count: int, total: int, target: str = "", met: bool = True) -> bool:
    share = f"{count / total:.1%}" if total else "-"
    outcome = f"  {'PASS' if met else 'FAIL'}: the target is {target}" * bool(target)
    print(f"{name:44}{count:4} of {total:<4}{share:>7}{outcome}")
    return met


def print_figures(verdicts: list[Verdict]) -> bool:
    """Prints the figures, and tells whether they meet their targets."""
    healthy = [v for v in verdicts if v.program.cause == "healthy"]
    failed = [v for v in verdicts if v.program.fails]
    held = [v for v in verdicts if v.right and v.program.cause in ("leak", "garbage", "stale")]
    right, total = sum(v.right for v in verdicts), len(verdicts)
    leaks, wrong = sum(v.false_leak for v in healthy), sum(v.wrong_root_cause for v in failed)
    rows = (
        ("Right kind, and line or holder", right, total, "95%", 100 * right >= 95 * total),
        (
            "False leak in a healthy program",
            leaks,
            len(healthy),
            "under 1%",
            not leaks or 100 * leaks < len(healthy),
        ),
        (
            "Wrong root cause of a failure",
            wrong,
            len(failed),
            "under 2%",
            not wrong or 50 * wrong < len(failed),
        ),
    )
    met = [print_figure(*row) for row in rows]
    print_figure(
        "Right answers that also name the holder", sum(v.names_holder for v in held), len(held)
    )
    cached = sum(v.right and v.said != "healthy" for v in healthy)
    print_figure("Healthy, with a true finding on the cache", cached, len(healthy))
    return all(met)


def print_score(corpus: Path, verdicts: list[Verdict]) -> bool:
    print_matrix(verdicts)
    misses = [v for v in verdicts if not v.right]
    for v in misses:
        print_miss(v)
    if misses:
        print(f"\nEach script and its recording are in {corpus}/SEED.")
        print("To run one again: make verdicts SEED=... COUNT=1")
    print()
    for file in sorted(corpus.glob("*/invalid.txt")):
        print(f"Seed {file.parent.name} is invalid, and was replaced: {file.read_text()}", end="")
    return print_figures(verdicts)
