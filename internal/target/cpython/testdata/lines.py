"""Prints code objects with the line of each instruction, and keeps them until its input ends."""

import argparse
import asyncio.base_events
import dis
import json
import sys
import types


def walk(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from walk(constant)


def lines(code):
    if hasattr(code, "co_lines"):
        return [line or 0 for start, end, line in code.co_lines() for _ in range(start, end, 2)]
    starts, found = dict(dis.findlinestarts(code)), [code.co_firstlineno]
    for offset in range(0, len(code.co_code), 2):
        found.append(starts.get(offset, found[-1]))
    return found[1:]


sources = {
    "é.py": "def größe(): pass",
    "模型.py": "def 模型():\n f(" + "\n" * 70000 + "g())",
    "🔥.py": "def 𠀀(): return [" + "f(), " * 500 + "]",
}
for module in argparse, asyncio.base_events:
    with open(module.__file__, encoding="utf-8") as file:
        sources[module.__file__] = file.read()
codes = [code for name, text in sources.items() for code in walk(compile(text, name, "exec"))]
described = [
    {
        "Address": id(code),
        "Name": getattr(code, "co_qualname", code.co_name),
        "File": code.co_filename,
        "FirstLine": code.co_firstlineno,
        "Lines": lines(code),
    }
    for code in codes
]
print(json.dumps(described), flush=True)
sys.stdin.read()
