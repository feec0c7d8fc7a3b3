"""Makes the tensors of torch_holders.py, and tries the paths that a walk has found for them."""

import collections.abc
import contextlib
import gc
import json
import os
import re
import sys

import torch

# What is known about each tensor. This holds no tensor.
kinds = []


def note(tensor, path, seen_as=None, frees=True, category="", module="", **options):
    """In a path, ... stands for any text. The statement drop removes what dropped names."""
    root = re.match(r"\w*", path)[0]
    drop = options.get("drop", f"del {root}")
    shape = "x".join(map(str, tensor.shape)) if seen_as is None else seen_as
    kinds.append(
        {
            "path": path,
            "address": tensor.data_ptr(),
            "bytes": tensor.nbytes,
            "dtype": str(tensor.dtype).removeprefix("torch.") if shape else "",
            "shape": shape,
            "is_view": bool(seen_as),
            "category": category,
            "module": module,
            "frees": frees,
            "drop": drop,
            "dropped": drop and options.get("dropped", drop.removeprefix("del ")),
        }
    )
    return tensor


class Maker:
    """Each tensor is 2 KiB larger than the one before, so its size names it."""

    columns = 0

    def next_columns(self, dtype=torch.float32):
        return (len(kinds) + 2) * 1024 // dtype.itemsize

    def __call__(self, path, dtype=torch.float32, **options):
        self.columns = self.next_columns(dtype)
        return note(torch.empty(2, self.columns, dtype=dtype, device="cuda"), path, **options)


new = Maker()


def like(tensor, path, **options):
    return note(torch.empty_like(tensor), path, **options)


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


def addresses(path, variables):
    """Returns None if a path is not a Python expression, and otherwise its storages' addresses."""
    try:
        compile(path.replace("[*]", "[0]"), "path", "eval")
    except SyntaxError:
        return None
    values = evaluate(path, variables)
    storages = (v.untyped_storage() if torch.is_tensor(v) else v for v in values)
    return [s.data_ptr() for s in storages if torch.is_storage(s)]


results = {}


def check(variables):
    with contextlib.suppress(torch.OutOfMemoryError):
        torch.empty(1 << 44, device="cuda")
    print("ready", os.getpid(), flush=True)
    paths = json.loads(sys.stdin.readline())
    results["evaluated"] = {path: addresses(path, variables) for path in paths}
    results["freed"] = freed = {}
    # The garbage goes first, because the collector runs after each drop.
    for kind in sorted(reversed(kinds), key=lambda kind: kind["drop"] != "gc.collect()"):
        if kind["drop"] and kind["dropped"] not in freed:
            before = torch.cuda.memory_allocated()
            exec(kind["drop"], variables)
            if kind["frees"] and torch.cuda.memory_allocated() > before - kind["bytes"]:
                gc.collect()
            freed[kind["dropped"]] = before - torch.cuda.memory_allocated()


def counters():
    return {"version": torch.__version__, "kinds": kinds, **results}
