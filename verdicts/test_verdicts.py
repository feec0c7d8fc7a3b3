"""Tests of the judge and the generator that need no PyTorch."""

from __future__ import annotations

import contextlib
import dataclasses
import io
import json
import unittest
from typing import Any

from .counters import CHECKS, Counters, why_invalid
from .judge import UNKNOWN, Verdict, judge
from .plan import GIB, MIB
from .programs import Program, generate
from .score import print_figures

ERROR = (
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 64.00 MiB. GPU 0 has a total"
    " capacity of 3.97 GiB of which 32.00 MiB is free. Of the allocated memory 3.69 GiB is"
    " allocated by PyTorch, and 0 bytes is reserved by PyTorch but unallocated."
)


def program(cause: str, fails: bool = False) -> Program:
    changes: dict[str, Any] = dict(file="app.py", card=4 * GIB, lines=[7], holders=["kept"], pid=42)
    return dataclasses.replace(generate(1)[0], cause=cause, fails=fails, **changes)


def origin(line: int, *holders: str) -> dict[str, Any]:
    stack = [{"file": "/lib/linear.py", "line": 7}, {"file": "/home/app.py", "line": line}]
    return {"stack": stack, "holders": [{"path": path} for path in holders]}


def answer(kind: str, place: dict[str, Any], **evidence: object) -> dict[str, Any]:
    return {"kind": kind, "message": "", "evidence": evidence, **place}


def counters(mebibytes: list[int], stderr: str = "") -> Counters:
    steps = [{"point": "step", "used": m * MIB, "blocks": m, "contexts": [0]} for m in mebibytes]
    return Counters("\n".join(map(json.dumps, steps)), stderr)


class JudgeTest(unittest.TestCase):
    def test_a_leak_needs_its_line_or_its_first_holder(self) -> None:
        for place, right in (
            (origin(7), True),
            (origin(8, "tracker.kept[*]"), True),
            (origin(8), False),
            (origin(8, "unkept[*]", "kept[*]"), False),
        ):
            self.assertEqual(judge(program("leak"), answer("leak", place)).right, right, place)

    def test_the_failed_request_is_not_the_line_of_a_leak(self) -> None:
        p, oom = program("leak", fails=True), answer("oom", origin(7), root_cause="leak")
        self.assertFalse(judge(p, oom).right)
        self.assertTrue(judge(p, {**oom, "root_cause_origin": origin(7)}).right)
        self.assertFalse(judge(p, answer("leak", origin(7))).right)

    def test_another_process_must_be_named(self) -> None:
        p = program("other_process", fails=True)
        oom = answer("oom", origin(7), root_cause="other_process")
        self.assertFalse(judge(p, {**oom, "message": "Process 420 has it."}).right)
        self.assertTrue(judge(p, {**oom, "message": "Process 42 has it."}).right)

    def test_cannot_tell_is_a_miss_and_not_wrong(self) -> None:
        v = judge(program("stale", fails=True), answer("oom", origin(7)))
        self.assertEqual((v.said, v.right, v.wrong_root_cause), (UNKNOWN, False, False))
        v = judge(program("stale", fails=True), answer("oom", origin(7), root_cause="leak"))
        self.assertTrue(v.wrong_root_cause)
        v = judge(program("healthy"), answer("held_at_exit", origin(7), uncertain=True))
        self.assertEqual((v.right, v.false_leak), (False, False))

    def test_each_target_can_fail_the_score(self) -> None:
        healthy, failing = program("healthy"), program("stale", fails=True)
        right = [judge(healthy, None)] * 99 + [Verdict(failing, "stale", failed=True)] * 49
        for more, met in (
            ([Verdict(healthy, UNKNOWN)] * 7, True),
            ([Verdict(healthy, UNKNOWN)] * 8, False),
            ([Verdict(healthy, "leak")], False),
            ([Verdict(failing, "leak", failed=True)], False),
        ):
            with contextlib.redirect_stdout(io.StringIO()):
                self.assertEqual(print_figures(right + more), met, more)


class CountersTest(unittest.TestCase):
    def test_growth_must_go_on_to_be_a_leak(self) -> None:
        rising, bounded = counters(list(range(1, 25))), counters([min(i, 6) for i in range(24)])
        for cause, valid, invalid in ("leak", rising, bounded), ("healthy", bounded, rising):
            self.assertFalse(why_invalid(program(cause), valid))
            self.assertTrue(why_invalid(program(cause), invalid))

    def test_a_leak_must_be_what_fills_the_card(self) -> None:
        p, large = program("leak", fails=True), list(range(100, 3600, 100))
        self.assertFalse(why_invalid(p, counters(large, ERROR)))
        self.assertTrue(why_invalid(p, counters(large)))
        self.assertTrue(why_invalid(p, counters(list(range(3500, 3600)), ERROR)))


class GeneratorTest(unittest.TestCase):
    def test_seeds_give_scripts_of_every_cause(self) -> None:
        causes = set()
        for seed in range(1, 121):
            p, text = generate(seed)
            compile(text, p.file, "exec")
            self.assertNotIn("#@", text)
            self.assertEqual(bool(p.lines), p.cause not in ("healthy", "other_process"), seed)
            causes.add(p.cause)
        self.assertEqual(causes, set(CHECKS))

    def test_a_seed_always_gives_the_same_program(self) -> None:
        self.assertEqual(generate(5), generate(5))
