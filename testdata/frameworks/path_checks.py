"""Tries the paths that a walk has found for a program's tensors, with any framework."""

import atexit
import collections.abc
import contextlib
import gc
import json
import os
import re
import sys

import stopping

# What is known about each tensor. This holds no tensor.
kinds = []
results = {"kinds": kinds, "rounding": 512}


def add(path, address, size, dtype, shape, **options):
    """In a path, ... stands for any text. The statement drop removes what dropped names."""
    drop = options.pop("drop", "del " + re.match(r"\w*", path)[0])
    if not isinstance(shape, str):
        shape = "x".join(map(str, shape)) or "scalar"
    kind = {"path": path, "address": address, "bytes": size, "dtype": dtype, "shape": shape}
    dropping = {"frees": True, "drop": drop, "dropped": drop and drop.removeprefix("del ")}
    kinds.append(kind | dropping | options)


def evaluate(path, variables):
    """Yields all that a path means, with [*] standing for every item."""
    expression, star, rest = path.partition("[*]")
    value = eval(expression, variables)
    if not star:
        yield value
        return
    for item in value.values() if isinstance(value, collections.abc.Mapping) else value:
        # The rest of the path need not fit every item.
        with contextlib.suppress(AttributeError, LookupError, TypeError):
            yield from evaluate("item" + rest, {"item": item})


def addresses(path, variables, addresses_of):
    """Returns None if a path is not a Python expression, and otherwise its storages' addresses."""
    try:
        compile(path.replace("[*]", "[0]"), "path", "eval")
    except SyntaxError:
        return None
    return [address for value in evaluate(path, variables) for address in addresses_of(value)]


def check(variables, addresses_of, used_bytes):
    """Reads paths from standard input and evaluates them. Then it drops each holder."""
    print("ready", os.getpid(), flush=True)
    paths = json.loads(sys.stdin.readline())
    results["evaluated"] = {path: addresses(path, variables, addresses_of) for path in paths}
    results["freed"] = freed = {}
    # The garbage goes first, because the collector runs after each drop.
    for kind in sorted(reversed(kinds), key=lambda kind: kind["drop"] != "gc.collect()"):
        if kind["drop"] and kind["dropped"] not in freed:
            before = used_bytes()
            exec(kind["drop"], variables)
            if kind["frees"] and used_bytes() > before - kind["bytes"]:
                gc.collect()
            freed[kind["dropped"]] = before - used_bytes()


def check_at_exit(arguments, variables, addresses_of, used_bytes):
    """Exit handlers run after vramprof's walk at the end, so that walk sees every holder."""
    atexit.register(stopping.reach, stopping.EXIT, arguments, lambda: results)
    atexit.register(check, variables, addresses_of, used_bytes)
