"""Gives the wheel a version that follows PEP 440."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from pathlib import Path

from packaging.version import InvalidVersion, Version


def build_name() -> str:
    """Returns the name that `vramprof version` prints."""
    if name := os.environ.get("VRAMPROF_VERSION"):
        return name
    if sys.platform != "linux":
        return "unsupported"  # The script may not run here, and the hook refuses to build.
    script = Path(__file__).resolve().parents[1] / "version.sh"
    return subprocess.check_output(["sh", script], text=True).strip()


def for_wheel(name: str) -> str:
    """Turns v1.2.0-3-gabc1234 into 1.2.0.post3+gabc1234, and abc1234 into 0+abc1234."""
    # A release has a dot, which tells it from a commit whose name has only digits.
    if described := re.fullmatch(r"(v?\d+\..+?)(?:-(\d+)-(g[0-9a-f]+))?(?:-(dirty))?", name):
        tag, distance, commit, dirty = described.groups()
        post = f".post{distance}" if distance else ""
        local = ".".join(filter(None, [commit, dirty]))
        try:
            return str(Version(f"{tag}{post}+{local}".rstrip("+")))
        except InvalidVersion:
            pass
    return str(Version("0+" + (".".join(re.findall("[A-Za-z0-9]+", name)) or "unknown")))
