"""Named ranges."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Iterator

from . import _control

# A longer name is cut, so that it cannot fill the recording.
_LONGEST_NAME = 500

_keys = itertools.count(1)


@contextlib.contextmanager
def named_range(name: str, *, exact: bool = False) -> Iterator[None]:
    """Is vramprof.range. An exact name stays as it is, however many others there are."""
    if not _control.may_be_traced():
        yield
        return
    key, thread = next(_keys), threading.get_native_id()
    try:
        _control.tell("open_range", name=name[:_LONGEST_NAME], key=key, thread=thread, exact=exact)
        yield
    finally:
        _control.tell("close_range", key=key)
