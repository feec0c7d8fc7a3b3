"""Runs programs on the simulator, and keeps their recordings in a corpus.

Each seed gets a folder with the script, its output and vramprof's results. The last file to be
written is `truth.json`, or `invalid.txt` if the program did not do what was planned.
"""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import counters
from .programs import Program, generate

REPOSITORY = Path(__file__).resolve().parent.parent
TIMEOUT = 900

NEIGHBOUR = """
import ctypes, sys
runtime, pointer = ctypes.CDLL("libcudart.so.12"), ctypes.c_void_p()
assert runtime.cudaMalloc(ctypes.byref(pointer), ctypes.c_size_t(int(sys.argv[1]))) == 0
print(flush=True)
sys.stdin.read()
"""


class Broken(Exception):
    """A script has crashed or vramprof has failed. Neither may be passed over."""


@contextlib.contextmanager
def neighbour(size: int, variables: dict[str, str]) -> Iterator[int]:
    """Holds memory in a process that is not traced, and gives its PID."""
    if not size:
        yield 0
        return
    command, pipe = [sys.executable, "-c", NEIGHBOUR, str(size)], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=variables) as process:
        if not (process.stdout and process.stdout.readline()):
            raise Broken("the other process did not get its memory")
        yield process.pid


@dataclasses.dataclass
class Recorder:
    corpus: Path
    vramprof: Path
    environment: Path

    def run(self, p: Program, script: Path, tracer: list[str]) -> counters.Counters:
        with tempfile.TemporaryDirectory() as scratch:
            os.mkdir(f"{scratch}/devices")
            variables = {
                "PATH": os.environ["PATH"],
                "HOME": scratch,
                "TMPDIR": scratch,
                "HF_HUB_OFFLINE": "1",
                "USE_HUB_KERNELS": "NO",
                "OMP_NUM_THREADS": "1",
                "PYTHONHASHSEED": "0",
                "LD_LIBRARY_PATH": str(REPOSITORY / "build/testdata/lib"),
                "CUDASIM_STATE": f"{scratch}/devices",
                "CUDASIM_CAPACITY": str(p.card),
                "CUDASIM_DEVICES": str(p.devices),
            }
            python = [str(REPOSITORY / "testdata/frameworks/on-simulator"), str(self.environment)]
            with neighbour(p.neighbour, variables) as p.pid:
                done = subprocess.run(
                    [*tracer, *python, "python", str(script)],
                    cwd=scratch,
                    env=variables,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    text=True,
                    timeout=TIMEOUT,
                )
        script.with_suffix(".stdout").write_text(done.stdout)
        script.with_suffix(".stderr").write_text(done.stderr)
        c = counters.Counters(done.stdout, done.stderr)
        crashed = done.returncode or re.search("^Traceback", done.stderr, re.MULTILINE)
        if done.returncode not in (0, 1) or (crashed and not c.failure):
            raise Broken(f"{script} ended with status {done.returncode}:\n{done.stderr[-1500:]}")
        return c

    def record(self, seed: int) -> bool:
        """Records a seed unless the corpus has it, and tells whether its program is valid."""
        folder = self.corpus / str(seed)
        truth, invalid = folder / "truth.json", folder / "invalid.txt"
        if truth.exists() or invalid.exists():
            return truth.exists()
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        p, text = generate(seed)
        (folder / p.file).write_text(text)
        tracer = [str(self.vramprof), "run", "--source", p.source, "-o", str(folder / "out"), "--"]
        c = self.run(p, folder / p.file, tracer)
        reason = counters.why_invalid(p, c)
        if not reason and p.cause in counters.CONTROLLED:
            control, text = generate(seed, control=True)
            (folder / "control.py").write_text(text)
            if self.run(control, folder / "control.py", []).failure:
                reason = "it runs out of memory without its fault too"
        if reason:
            invalid.write_text(f"{p.scenario}, {p.model}, {p.loop}: {reason}\n")
            return False
        p.pid = p.pid or sum(c.of("pid", "neighbour"))
        if p.cause == "healthy" and c.cache_is_large():
            p.also = ["cache_growth", "fragmentation"]
        # A judge may be reading the corpus.
        (folder / "truth.part").write_text(json.dumps(dataclasses.asdict(p), indent=1))
        (folder / "truth.part").rename(truth)
        return True

    def fill(self, first: int, count: int, jobs: int) -> None:
        """Records the first `count` valid programs from a seed on."""
        seeds, missing = itertools.count(first), count
        pool = ThreadPoolExecutor(jobs)
        try:
            while missing:
                for valid in pool.map(self.record, list(itertools.islice(seeds, missing))):
                    missing -= valid
                    print("." if valid else "x", end="", file=sys.stderr, flush=True)
        finally:
            pool.shutdown(cancel_futures=True)
            print(file=sys.stderr)
