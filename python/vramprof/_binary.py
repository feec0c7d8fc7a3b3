"""Finds the vramprof binary that was installed together with this package."""

# The wheel's build also runs this file, so it must not import the rest of the package.
from __future__ import annotations

import os
import platform
from collections.abc import Iterator


class BinaryError(Exception):
    """The binary cannot be used. The message is one sentence that says why."""


def find() -> str:
    """Returns the absolute path of the binary, or raises BinaryError."""
    check_platform()
    for path in _candidates():
        if os.path.isfile(path):
            return path
    raise BinaryError(
        "the vramprof binary is missing from this Python environment; "
        "run `pip install .` in a clone of vramprof to install it again"
    )


def check_platform() -> None:
    """Raises BinaryError unless the binary can run on this kind of machine."""
    system, machine = platform.system(), platform.machine()
    if system != "Linux":
        found = "macOS" if system == "Darwin" else system
    elif machine != "x86_64":
        found = f"Linux on {machine}"
    elif not _has_glibc():
        found = "Linux with another C library, such as musl"
    else:
        return
    raise BinaryError(f"only Linux on x86-64 with glibc is supported, and this is {found}")


def _has_glibc() -> bool:
    try:
        return bool(os.confstr("CS_GNU_LIBC_VERSION"))
    except (OSError, ValueError):
        return False


# PATH is not searched, because it may lead to another version.
def _candidates() -> Iterator[str]:
    # `pip install --target` moves the binary here after it has recorded another path.
    packages = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    yield os.path.join(packages, "bin", "vramprof")

    # This import is slow, and most programs that import the package never get here.
    from importlib import metadata

    try:
        files = metadata.files("vramprof") or []
    except metadata.PackageNotFoundError:
        return
    for file in files:
        if file.name == "vramprof":
            yield os.path.realpath(file.locate())
