"""The closing table of a run."""

from __future__ import annotations

import os
from collections import Counter
from typing import Any

import pytest

_ROWS = 10


def size_text(size: int) -> str:
    """Returns a size in the unit that nvidia-smi uses, or in KiB if it is below 1 MiB."""
    return f"{size / 2**20:,.1f} MiB" if size >= 2**20 else f"{size / 2**10:.1f} KiB"


class Table:
    """The hooks of the process that prints the results. With pytest-xdist, it runs no test."""

    def __init__(self, output: str | None) -> None:
        self._output = output
        self._peaks: Counter[str] = Counter()  # by test
        self._excused: dict[str, tuple[int, str]] = {}  # the most bytes and their test, by reason
        self._warnings: set[str] = set()
        self._doubts: Counter[str] = Counter()  # tests, by reason

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        verdict = getattr(report, "vramprof", None)
        if verdict is None:
            return
        if verdict["peak"]:
            self._peaks[report.nodeid] = verdict["peak"]
        if verdict["doubt"]:
            self._doubts[verdict["doubt"]] += 1
        for row in verdict["excused"]:
            most = self._excused.get(row["reason"], (0, ""))
            self._excused[row["reason"]] = max(most, (row["bytes"], report.nodeid))
        self._warnings.update(verdict["warnings"])

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        write = terminalreporter.write_line
        terminalreporter.section("vramprof: largest peaks of GPU memory")
        for test, peak in self._peaks.most_common(_ROWS):
            write(f"{size_text(peak):>13}  {test}")
        if not (self._peaks or self._doubts or self._excused or self._warnings):
            write("No test allocated GPU memory.")
        if self._excused:
            write("Tests were not blamed for this memory (the most that one test left):")
        for reason, (size, test) in sorted(self._excused.items()):
            write(f"{size_text(size):>13}  {reason}, after {test}")
        for reason, count in self._doubts.items():
            tests = "1 test was" if count == 1 else f"{count} tests were"
            write(f"{tests} not checked: {reason}", yellow=True, bold=True)
        for warning in sorted(self._warnings):
            write(warning, yellow=True, bold=True)
        if self._output:
            write(f"The report of the whole run: {os.path.join(self._output, 'report.html')}")
