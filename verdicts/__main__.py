"""Generates PyTorch programs with a known truth, records them, and judges vramprof's answers."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from .judge import judge_folder
from .programs import generate
from .record import Broken, Recorder
from .score import print_score


def absolute(text: str) -> Path:
    return Path(text).absolute()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m verdicts", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    show = commands.add_parser("show", help="print the script of a seed")
    show.add_argument("seed", type=int)
    record = commands.add_parser("record", help="add programs to a corpus")
    record.add_argument("--environment", type=absolute, required=True, help="PyTorch's folder")
    record.add_argument("--seed", type=int, required=True, help="the first seed")
    record.add_argument("--count", type=int, default=200, help="the number of valid programs")
    record.add_argument("--jobs", type=int, default=2, help="how many run at a time")
    judge = commands.add_parser("judge", help="score the answers for a corpus")
    for command in record, judge:
        command.add_argument("--vramprof", type=absolute, default="bin/vramprof")
        command.add_argument("corpus", type=absolute)
    return parser.parse_args()


def main() -> int:
    a = parse_arguments()
    if a.command == "show":
        print(generate(a.seed)[1], end="")
        return 0
    if a.command == "record":
        Recorder(a.corpus, a.vramprof, a.environment).fill(a.seed, a.count, a.jobs)
        return 0
    folders = sorted((f.parent for f in a.corpus.glob("*/truth.json")), key=lambda f: int(f.name))
    if not folders:
        raise Broken(f"{a.corpus} has no recordings")
    return 0 if print_score(a.corpus, [judge_folder(f, a.vramprof) for f in folders]) else 1


try:
    sys.exit(main())
except Broken as error:
    print(f"verdicts: {error}", file=sys.stderr)
    sys.exit(2)
