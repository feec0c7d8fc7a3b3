"""A stand-in for a framework, and the oracle that checks a walk against the program itself."""

import gc
import json
import os
import re
import sys
import warnings
import weakref

CASES = {}


class Tensor(bytearray):
    """Its address stands for that of GPU memory."""

    __hash__ = object.__hash__


class Layer:
    def __init__(self, **items):
        self._modules = items

    def __getattr__(self, name):
        try:
            return self.__dict__["_modules"][name]
        except KeyError:
            raise AttributeError(name) from None

    def __delattr__(self, name):
        del (self._modules if name in self._modules else self.__dict__)[name]


class LayerList(Layer):
    def __iter__(self):
        return iter(self._modules.values())

    def clear(self):
        self._modules.clear()


def tensor(*paths):
    """Returns a new tensor that must be reported with one of these paths."""
    made = Tensor(64)
    CASES[id(made)] = (paths, weakref.ref(made))
    return made


def evaluate(parts):
    """Returns all that a path stands for."""
    scope = {**sys.modules, **vars(sys.modules["__main__"])}
    found = [eval(parts[0], scope)]
    for part in parts[1:]:
        step, every, _ = part.partition("[*]")
        following = []
        for one in found:
            try:
                one = eval("one" + step, {"one": one})
                if every:
                    following.extend(one.values() if hasattr(one, "values") else one)
                else:
                    following.append(one)
            except (AttributeError, LookupError, TypeError):
                pass
        found = following
    return found


def drop(parts):
    """Drops the references that the last part names. Returns False if Python cannot."""
    last = parts[-1]
    if len(parts) == 1:
        return vars(sys.modules["__main__"]).pop(last, None) is not None
    for owner in evaluate(parts[:-1]):
        try:
            if last.startswith("{lru_cache"):
                owner.cache_clear()
            elif last.endswith("[*]"):
                eval("owner" + last[:-3]).clear()
            else:
                exec("del owner" + last)
        except (AttributeError, LookupError, TypeError):
            return False
    return True


def is_freed(parts, reference):
    """Tries a drop in a copy of the process. Returns None if it cannot be tried."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        child = os.fork()
    if child == 0:
        status = 3
        try:
            possible = parts == ["[garbage]"] or drop(parts)
            if reference() is not None:
                gc.collect()
            status = int(reference() is None) if possible else 2
        finally:
            os._exit(status)
    return {0: False, 1: True, 2: None}[os.WEXITSTATUS(os.waitpid(child, 0)[1])]


def check(reported):
    faults, drops = [], 0
    for address, (paths, reference) in CASES.items():
        if reference() is None:
            faults.append(f"the tensor for {paths} is gone")
            continue
        parts, freed_by = reported.pop(str(address), ([], 0))
        path = "".join(parts)
        # Functions have their class in their name from Python 3.11.
        if path not in paths and re.sub(r" (in|of) \w+\.", r" \1 ", path) not in paths:
            faults.append(f"got {path!r}, want {paths}")
            continue
        if (
            "{" not in path
            and path[0] != "["
            and not any(one is reference() for one in evaluate(parts))
        ):
            faults.append(f"{path} does not evaluate to its tensor")
        for n, part in enumerate(parts):
            if (
                "{" in part
                and not part.startswith("{lru_cache")
                or "{" in "".join(parts[:n])
                or n
                and path[0] == "["
            ):
                break
            freed = is_freed(parts[: n + 1], reference)
            drops += freed is not None
            if freed is not None and freed != bool(freed_by >> n & 1):
                faults.append(f"dropping {n + 1} parts of {path}: in fact, freed is {freed}")
    faults.extend(f"unknown tensor at {parts}" for parts, _ in reported.values())
    return {"Faults": faults, "Cases": len(CASES), "Drops": drops}


def serve():
    """Waits for the result of a walk, and prints what is wrong with it."""
    print("ready", flush=True)
    line = sys.stdin.readline()
    if line:
        print(json.dumps(check(json.loads(line))), flush=True)
    os._exit(0)
