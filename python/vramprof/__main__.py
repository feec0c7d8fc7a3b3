"""`python -m vramprof` replaces the Python process with the vramprof binary."""

from __future__ import annotations

import contextlib
import os
import signal
import sys

from vramprof import _binary

# The binary uses the same exit status for its own failures.
_OWN_FAILURE = 125


def _undo_python_startup() -> None:
    """Undoes the changes that Python made to this process, which the command would inherit."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)

    # In the C locale, Python sets LC_CTYPE (PEP 538). The kernel still has the original variables.
    with contextlib.suppress(OSError), open("/proc/self/environ", "rb") as file:
        original = file.read().split(b"\0")
        os.environ.pop("LC_CTYPE", None)
        for name, _, value in (variable.partition(b"=") for variable in original):
            if name == b"LC_CTYPE":
                os.environb[name] = value


def main() -> int:
    """Returns only if the binary cannot be started."""
    try:
        binary = _binary.find()
    except _binary.BinaryError as error:
        print(f"vramprof: {error}", file=sys.stderr)
        return _OWN_FAILURE
    _undo_python_startup()
    try:
        os.execv(binary, [binary, *sys.argv[1:]])
    except OSError as error:
        print(f"vramprof: cannot start {binary}: {error.strerror}", file=sys.stderr)
        return _OWN_FAILURE


if __name__ == "__main__":
    sys.exit(main())
