"""Compares the `answer` of vramprof's JSON report with a program's truth."""

from __future__ import annotations

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .programs import Program

UNKNOWN = "cannot_tell"
# Without a failure, these kinds of findings stand for causes of another name.
CAUSES = {"freed_late": "garbage"}


@dataclass
class Verdict:
    program: Program
    said: str
    right_place: bool = True
    names_holder: bool = False
    message: str = ""
    # Whether the answer is an out-of-memory finding.
    failed: bool = False

    @property
    def right_cause(self) -> bool:
        p = self.program
        return self.failed == p.fails and self.said in (p.cause, *p.also)

    @property
    def right(self) -> bool:
        return self.right_cause and self.right_place

    @property
    def false_leak(self) -> bool:
        return self.program.cause == "healthy" and self.said in ("leak", "object_leak")

    @property
    def wrong_root_cause(self) -> bool:
        return self.program.fails and not self.right_cause and self.said != UNKNOWN


def cause_in(answer: dict[str, Any]) -> str:
    evidence = answer.get("evidence", {})
    if answer["kind"] == "oom":
        return str(evidence.get("root_cause", UNKNOWN))
    return UNKNOWN if evidence.get("uncertain") else str(CAUSES.get(answer["kind"], answer["kind"]))


def has_line(p: Program, origin: dict[str, Any]) -> bool:
    frames = origin.get("stack", [])
    return any(Path(f.get("file", "")).name == p.file and f.get("line") in p.lines for f in frames)


def has_holder(p: Program, origin: dict[str, Any]) -> bool:
    """Only the first holder counts, since the first screen may have room for no more."""
    first = (origin.get("holders") or [{"path": ""}])[0]
    return any(re.search(rf"\b{name}\b", first["path"]) for name in p.holders)


def judge(p: Program, answer: dict[str, Any] | None) -> Verdict:
    if answer is None:
        return Verdict(p, "healthy")
    v = Verdict(p, cause_in(answer), message=answer["message"], failed=answer["kind"] == "oom")
    origin = answer.get("root_cause_origin") or answer
    v.names_holder = has_holder(p, origin if origin.get("holders") else answer)
    if p.cause == "other_process":
        named = origin is not answer and origin.get("pid") == p.pid
        v.right_place = named or bool(re.search(rf"\b{p.pid}\b", v.message))
    elif p.cause != "healthy":
        # The request that fails after a leak is a bystander, so its line is no answer.
        bystander = v.failed and origin is answer and p.cause in ("leak", "garbage", "stale")
        v.right_place = v.names_holder or (has_line(p, origin) and not bystander)
    return v


def judge_folder(folder: Path, vramprof: Path) -> Verdict:
    p = Program(**json.loads((folder / "truth.json").read_text()))
    command = [str(vramprof), "report", "--format", "json", str(folder / "out")]
    report = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    return judge(p, json.loads(report.stdout)["answer"])
