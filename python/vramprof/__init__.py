"""Named ranges and reports for a program that runs under `vramprof run`.

If the program is not traced, nothing here has any effect.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from . import _control, _ranges
from ._report import Report

__all__ = ["Report", "is_traced", "range", "report"]


def is_traced() -> bool:
    """Returns whether this process runs under `vramprof run`."""
    return _control.tell("hello")


@contextlib.contextmanager
def range(name: str) -> Iterator[None]:
    """Gives the label `range` to the GPU memory that a block of code or a function allocates.

    Use it as `with vramprof.range("eval"):` or as `@vramprof.range("eval")`.
    """
    with _ranges.named_range(str(name)):
        yield


def report() -> Report:
    """Returns the report of the run so far. That takes a second or two.

    If there is no report, the result says why.
    """
    try:
        reply = _control.ask("report", _control.SLOW_SECONDS)
    except _control.ControlError as error:
        return Report(f"vramprof: there is no report, because {error}\n")
    return Report(reply["text"], reply["html"])
