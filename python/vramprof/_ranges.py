"""Named ranges."""

from __future__ import annotations

import contextlib
import itertools
import sys
from _thread import get_ident, get_native_id
from collections.abc import Iterator

from . import _control

# A longer name is cut, so that it cannot fill the recording.
_LONGEST_NAME = 500

_keys = itertools.count(1)


@contextlib.contextmanager
def named_range(name: str, *, exact: bool = False) -> Iterator[None]:
    """Is vramprof.range. An exact name stays as it is, however many others there are."""
    if not _control.may_be_traced() or _is_being_compiled():
        yield
        return
    key, thread = next(_keys), {"thread": get_native_id(), "thread_pointer": get_ident()}
    try:
        _control.tell("open_range", name=name[:_LONGEST_NAME], key=key, exact=exact, **thread)
        yield
    finally:
        _control.tell("close_range", key=key)


def _is_being_compiled() -> bool:
    """Returns whether torch.compile is tracing this code. It cannot trace a socket."""
    compiler = sys.modules.get("torch.compiler")
    return compiler is not None and hasattr(compiler, "is_compiling") and compiler.is_compiling()
