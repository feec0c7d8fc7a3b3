"""The build hook with which hatchling adds the binary and its licences to the wheel."""

from __future__ import annotations

import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

HERE = Path(__file__).resolve().parent

# hatchling loads this file by its path, so Python would not find the modules beside it.
sys.path.insert(0, str(HERE))
import toolchain  # noqa: E402
import versions  # noqa: E402

# pip before 20.3 knows only the second name of the platform.
TAG = "py3-none-manylinux_2_17_x86_64.manylinux2014_x86_64"


def refuse_other_platforms() -> None:
    binary = runpy.run_path(str(toolchain.ROOT / "python" / "vramprof" / "_binary.py"))
    try:
        binary["check_platform"]()
    except binary["BinaryError"] as error:
        raise SystemExit(f"vramprof: {error}") from None


class BinaryHook(BuildHookInterface):  # type: ignore[misc]
    def dependencies(self) -> list[str]:
        refuse_other_platforms()
        return toolchain.requirements()

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        refuse_other_platforms()
        self.folder = Path(tempfile.mkdtemp(prefix="vramprof-wheel-"))
        try:
            toolchain.build(versions.build_name(), self.folder)
        except BaseException as error:
            shutil.rmtree(self.folder)
            if isinstance(error, subprocess.CalledProcessError):
                raise SystemExit("vramprof: cannot build the binary; the cause is above") from None
            if isinstance(error, OSError):
                raise SystemExit(f"vramprof: cannot build the binary: {error}") from None
            raise
        build_data["tag"] = TAG
        build_data["pure_python"] = False
        build_data["shared_scripts"][str(self.folder / "vramprof")] = "vramprof"
        build_data["extra_metadata"][str(self.folder / "licences")] = "licences"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self.folder)
