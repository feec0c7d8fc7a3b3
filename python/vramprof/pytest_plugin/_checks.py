"""Has vramprof watch each test, and fails the test if the verdict says so."""

from __future__ import annotations

import contextlib
import gc
from collections import Counter
from collections.abc import Generator
from typing import Any

import pytest
from _pytest import runner

from .. import _control
from .._ranges import named_range
from . import ALLOW_LEAK, PEAK_LIMIT
from ._fixtures import WideFixtures
from ._table import size_text

# Each name of a range costs vramprof memory for every line and layer that the test runs. So only
# the first cases of a parametrized test get their own.
_NAMED_CASES = 32


class _Test:
    """The test that is running."""

    def __init__(self) -> None:
        self.range = contextlib.ExitStack()
        self.limit: int | None = None
        self.call: pytest.TestReport | None = None
        self.is_call_logged = False
        self.has_failed = False  # in any phase or subtest


class Checks:
    """The hooks of a process that runs tests."""

    def __init__(self, config: pytest.Config) -> None:
        self._own = _own_packages(config)
        self._test = _Test()
        self._cases: Counter[str] = Counter()  # by test function
        self._fixtures = WideFixtures()
        config.pluginmanager.register(self._fixtures, "vramprof-fixtures")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> object:
        """Holds the test's result back until its teardown, which may free its memory."""
        result = self._let_other_plugins_run(item, nextitem)
        if result is not None:
            return result
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        for report in runner.runtestprotocol(item, log=False, nextitem=nextitem):
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def _let_other_plugins_run(self, item: pytest.Item, nextitem: pytest.Item | None) -> object:
        """Gives way to a plugin that runs the test itself, such as pytest-rerunfailures."""
        name = "pytest_runtest_protocol"
        wrappers = [
            hook.plugin
            for hook in getattr(item.config.hook, name).get_hookimpls()
            if hook.hookwrapper or getattr(hook, "wrapper", False)
        ]
        others = item.config.pluginmanager.subset_hook_caller(name, [self, runner, *wrappers])
        return others(item=item, nextitem=nextitem)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._end_test()
        self._test.range.enter_context(named_range(self._range_name(item), exact=True))
        self._fixtures.begin_test(item)
        _control.tell("watch")
        marker = item.get_closest_marker(PEAK_LIMIT)
        if marker is not None:
            self._test.limit = _limit_of(marker)

    def _range_name(self, item: pytest.Item) -> str:
        function = item.nodeid.partition("[")[0]
        self._cases[function] += 1
        return item.nodeid if self._cases[function] <= _NAMED_CASES else function + "[*]"

    def _end_test(self) -> _Test:
        test, self._test = self._test, _Test()
        test.range.close()
        return test

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report is self._test.call:
            self._test.is_call_logged = True

    # As the outermost wrapper, this sees each report as the other plugins have left it.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo is not None:
            return
        report: pytest.TestReport = outcome.get_result()
        self._test.has_failed |= report.failed
        if report.when == "call":
            self._test.call = report
        elif report.when == "teardown":
            self._judge(item, self._end_test(), report)

    def _judge(self, item: pytest.Item, test: _Test, teardown: pytest.TestReport) -> None:
        call, limit = test.call, test.limit
        if call is None:
            return
        # The traceback of a test that has failed keeps all of its variables.
        has_passed = call.passed and not test.has_failed and not hasattr(call, "wasxfail")
        may_leak = item.get_closest_marker(ALLOW_LEAK) is not None
        verdict = self._verdict(item, peak_only=not has_passed or (may_leak and limit is None))
        peak, doubt = verdict.get("bytes", 0), verdict.get("doubt")
        # pytest-xdist sends a report's own attributes along with it.
        teardown.__dict__["vramprof"] = {
            "peak": peak,
            "excused": verdict.get("excused", []),
            "doubt": doubt,
            "warnings": verdict.get("warnings", []),
        }
        if not has_passed:
            return
        problems = []
        if verdict.get("text") and not may_leak:
            problems.append(verdict["text"])
        if limit is not None and peak > limit:
            problems.append(
                f"The test had {size_text(peak)} of GPU memory in use, and its limit is "
                f"{size_text(limit)} ({peak - limit:,} bytes too many)\n"
            )
        if problems:
            _fail(item, teardown if test.is_call_logged else call, "".join(problems))

    def _verdict(self, item: pytest.Item, peak_only: bool) -> dict[str, Any]:
        suite: dict[str, list[str]] = {}
        try:
            if not peak_only and _control.ask("remaining", _control.SLOW_SECONDS).get("bytes"):
                # pytest itself drops the values of the test's fixtures only after this hook.
                (getattr(item, "funcargs", None) or {}).clear()
                gc.collect()
                module = getattr(item, "module", None)
                suite["own"] = [*self._own, getattr(module, "__name__", "").partition(".")[0]]
                suite["shared"] = self._fixtures.shared_names()
            return _control.ask("judge", _control.SLOW_SECONDS, peak_only=peak_only, **suite)
        except _control.ControlError as error:
            return {"doubt": str(error)}


def _own_packages(config: pytest.Config) -> list[str]:
    """Returns the names that the project may have installed, as tox does."""
    return [path.stem for pattern in ("*", "src/*") for path in config.rootpath.glob(pattern)]


def _limit_of(marker: pytest.Mark) -> int | None:
    given = [*marker.args, *marker.kwargs.values()]
    problem = "it needs one size, such as '512 MiB'"
    if len(given) == 1:
        try:
            return int(_control.ask("parse_size", name=str(given[0])).get("bytes", 0))
        except _control.RefusedError as error:
            problem = str(error)
        except _control.ControlError:
            return None  # The verdict will say that the test was not checked.
    pytest.fail(f"The marker {PEAK_LIMIT} is wrong: {problem}", pytrace=False)


def _fail(item: pytest.Item, report: pytest.TestReport, message: str) -> None:
    failure: pytest.CallInfo[None] = pytest.CallInfo.from_call(
        lambda: pytest.fail(message.rstrip("\n"), pytrace=False), "call"
    )
    assert failure.excinfo is not None
    report.outcome, report.longrepr = "failed", item.repr_failure(failure.excinfo)
