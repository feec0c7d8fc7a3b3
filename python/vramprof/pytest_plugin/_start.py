"""Starts pytest again, as a command of `vramprof run`."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from .. import _binary, is_traced

# It tells the second pytest that it has been started again, and where the results go.
_OUTPUT_VARIABLE = "VRAMPROF_PYTEST_OUTPUT"
_OUTPUT_OPTION = "--vramprof-output"
_DEFAULT_FOLDER = ".vramprof"
# The default folder keeps the results of this many runs, as pytest's tmp_path does.
_RUNS_KEPT = 3


def output_folder() -> str | None:
    """Returns the output folder of a pytest that has started vramprof itself."""
    return os.environ.get(_OUTPUT_VARIABLE)


def start_under_vramprof(config: pytest.Config) -> None:
    """Returns only in a process that is traced."""
    if is_traced():
        return
    if output_folder() or "PYTEST_XDIST_WORKER" in os.environ:
        raise pytest.UsageError("--vramprof: this process cannot reach vramprof's socket")
    # Starting a script again would repeat all that it did before it called pytest.main().
    script = Path(sys.argv[0])
    if script.name not in ("pytest", "py.test") and not script.match("pytest/__main__.py"):
        raise pytest.UsageError(
            "--vramprof can start vramprof only from pytest's own command line; "
            "put `vramprof run --` in front of your command"
        )
    try:
        binary = _binary.find()
    except _binary.BinaryError as error:
        raise pytest.UsageError(f"--vramprof: {error}") from None
    output = _make_output_folder(config)

    # Unlike sys.argv, this has the interpreter's own options.
    arguments = os.fsdecode(Path("/proc/self/cmdline").read_bytes()).split("\0")[1:-1]
    # pytest would take a folder that now exists for a path of tests, when it looks for its root.
    if _OUTPUT_OPTION in arguments[:-1]:
        at = arguments.index(_OUTPUT_OPTION)
        arguments[at : at + 2] = ["=".join(arguments[at : at + 2])]
    # The shim never loses an event, and it is the faster source.
    options = ["--quiet", "--source", "shim", "--force", "--output", output.replace("%", "%%")]
    os.environ[_OUTPUT_VARIABLE] = output
    sys.stdout.flush()
    os.execv(binary, [binary, "run", *options, "--", sys.executable, *arguments])


def _make_output_folder(config: pytest.Config) -> str:
    chosen: str | None = config.known_args_namespace.vramprof_output
    folder = Path(chosen).expanduser() if chosen else config.rootpath / _DEFAULT_FOLDER
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if chosen:
            tempfile.TemporaryFile(dir=folder).close()
            return str(folder)
        (folder / ".gitignore").write_text("*\n")
        earlier = sorted(folder.glob("pytest-*"), key=lambda run: -run.stat().st_mtime)
        for run in earlier[_RUNS_KEPT - 1 :]:
            shutil.rmtree(run, ignore_errors=True)
        return tempfile.mkdtemp(prefix="pytest-", dir=folder)
    except OSError as error:
        raise pytest.UsageError(
            f"--vramprof cannot write to {folder} ({error.strerror}); "
            "choose another folder with --vramprof-output"
        ) from None
