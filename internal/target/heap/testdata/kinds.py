"""Holds a tensor in every way that the walk knows, each with the path that a user would expect."""

import collections
import contextvars
import ctypes
import functools
import gc
import json
import sys
import threading
import types
import weakref

from harness import Layer, LayerList, serve, tensor

gc.disable()


class Box:
    def __init__(self, item=None):
        self.item = item

    def method(self):
        pass


def box(**attributes):
    made = types.SimpleNamespace()
    vars(made).update(attributes)
    return made


# Containers.
single = tensor("single")
history = [{"logits": tensor("history[*]['logits']"), "step": step} for step in range(3)]
pair = (1, (tensor("pair[*][*]"),))
unique = {tensor("unique[*]"), 1, 2}
unique.remove(1)
frozen = frozenset([tensor("frozen[*]")])
recent = collections.deque([0] * 250, maxlen=150)
recent.append(tensor("recent[*]"))
ordered = collections.OrderedDict(a=tensor("ordered['a']"))
groups = collections.defaultdict(list)
groups[3].append(tensor("groups[*][*]"))
large = {i: None for i in range(33000)}
large[-1] = tensor("large[*]")
keyed = {tensor("keyed{key}"): 1}
point = collections.namedtuple("Point", "x y")(tensor("point[*]"), 0)
steps = iter([tensor("steps{inside list_iterator}[*]")])
try:
    import numpy
except ImportError:
    pass
else:
    array = numpy.empty(2, object)
    array[1] = tensor("array[*]")
    grid = numpy.empty((2, 2), object)
    grid[1, 1] = tensor("grid.flat[*]")


# Attributes.
class Slotted:
    __slots__ = ("__hidden", "first", "unset")

    def __init__(self):
        self.first = tensor("slotted.first")
        self.__hidden = tensor("slotted._Slotted__hidden")


class Registry:
    entries = [tensor("Registry.entries[*]")]  # noqa: RUF012


class Shadowed:
    value = property(lambda self: None)


class Rich(list):
    pass


class Long(tuple):
    pass


plain = Box(tensor("plain.item"))
opened = Box(tensor("opened.item"))
vars(opened)
replaced = Box()
replaced.__dict__ = {"other": tensor("replaced.other")}
grown = Box()
for i in range(50):
    setattr(grown, f"a{i}", None)
grown.last = tensor("grown.last")
slotted = Slotted()
space = box(inner=tensor("space.inner"))
shadowed = Shadowed()
vars(shadowed)["value"] = tensor("shadowed.__dict__['value']")
rich = Rich([tensor("rich[*]")])
rich.extra = tensor("rich.extra")
long = Long((1, 2, 3))
long.extra = tensor("long.extra")
anonymous = type("Anonymous", (), {"shared": tensor("anonymous.__class__.shared")})()
json.decoder.kept = [tensor("json.decoder.kept[*]")]
chain = tensor("chain.item.item.item.item{...}")
for _ in range(1000):
    chain = Box(chain)


# Functions.
def enclose(first, kept, last):
    def inner():
        return first, kept, last

    return inner


def defaults(cache=[], *, extra=None):  # noqa: B006
    pass


@functools.lru_cache(maxsize=8)
def bounded(name):
    return tensor("bounded{lru_cache of bounded}[*]")


@functools.cache
def unbounded(name):
    return tensor("unbounded{lru_cache of unbounded}[*]")


class Model:
    @functools.lru_cache  # noqa: B019
    def encode(self):
        return 1


def stream(kept):
    yield


async def request(kept):
    await types.coroutine(stream)(None)


hook = enclose(1, tensor("hook{closure kept of inner}"), 2)
bound = Box(tensor("bound.__self__.item")).method
append = [tensor("append.__self__[*]")].append
partial = functools.partial(print, tensor("partial.args[*]"), end=tensor("partial.keywords['end']"))
defaults.__defaults__[0].append(tensor("defaults.__defaults__[*][*]"))
defaults.__kwdefaults__["extra"] = tensor("defaults.__kwdefaults__['extra']")
defaults.memo = tensor("defaults.memo")
bounded("alice")
unbounded("alice")
cached = Model()
cached.weight = tensor("Model.encode{lru_cache of encode}{key}[*].weight")
cached.encode()
del cached
generator = stream(tensor("generator{local kept in stream}"))
next(generator)
coroutine = request(tensor("coroutine{local kept in request}"))
coroutine.send(None)


# Exceptions.
def fail(big):
    raise MemoryError


def catch(path):
    try:
        (lambda: fail(tensor(path)))()
    except MemoryError as error:
        return error


saved = catch("saved.__traceback__{local big in fail}")
sys.last_value = catch("sys.last_value.__traceback__{local big in fail}")
argument = ValueError(tensor("argument.args[*]"))
caused = ValueError()
caused.__cause__ = catch("caused.__cause__.__traceback__{local big in fail}")

# What is preferred.
_ = _3 = tensor("Out[*]")
_oh = Out = {3: _3}
model = Layer(
    layers=LayerList(**{str(i): Layer(weight=tensor("model.layers[*].weight")) for i in range(2)})
)
for layer in model.layers:
    state = {layer.weight: 1}
    weight = layer.weight
odd = Layer(**{"not a name": tensor("odd._modules[*]")})

# What a drop frees.
twice = [tensor("twice[*]")] * 2
one_name = other_name = [tensor("one_name[*]")]
shared = tensor("shared")
sharer = [[shared]]
common = tensor("views[*].base")
views = [box(base=common), box(base=common)]
del common
both = box(a=tensor("both.a"))
both.b = both.a
ring = Box([tensor("ring.item[*]")])
ring.next = ring
pinned = tensor("pinned")
ctypes.pythonapi.Py_IncRef(ctypes.py_object(pinned))
watched = Box(tensor("watched.item"))
watchers = [weakref.ref(watched), weakref.proxy(watched), weakref.WeakValueDictionary(a=watched)]

# Data must not appear.
by_user = json.loads('{"alice": 0, "bob": 0}')
by_user.update({key: tensor("by_user[*]") for key in by_user})
by_address = {"alice@example.com": tensor("by_address[*]"), "logits": tensor("by_address[*]")}
by_token = {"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": tensor("by_token[*]")}
by_hash = {"d41d8cd98f00b204e9800998ecf8427e": tensor("by_hash[*]")}
many = {sys.intern(f"user{i}"): i or tensor("many[*]") for i in range(17)}
loaded = Box()
vars(loaded)[json.loads('"carol"')] = tensor("loaded.__dict__[*]")
tokens = Box()
setattr(tokens, "ghp_1a2B3c4D5e6F7g8H9i0J", tensor("tokens.__dict__[*]"))  # noqa: B010


# No variable.
class Loop:
    def __init__(self):
        self.cycle = [self]
        self.item = tensor("[garbage]{Loop}.item")


Loop()
ctypes.pythonapi.Py_IncRef(ctypes.py_object(tensor("[held by native code]")))
owner = Box(tensor("[held by native code]{Box}.item"))
owner.cycle = owner
ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))
del owner

# Threads.
local = threading.local()
variable = contextvars.ContextVar("variable")
variable.set(tensor("{context variables}{inside Context}"))
started = threading.Event()


def work():
    batch = tensor("{local batch in work}")
    local.scratch = tensor("local{per thread}.scratch")
    started.set()
    threading.Event().wait()
    return batch


def main():
    captured = tensor("{local captured in main}")
    # Not every version notes which values on the stack of a calling function are in use.
    paths = [
        "{temporary value in main}{inside list_iterator}[*]",
        "[held by native code]{list_iterator}[*]",
    ]
    for _ in iter([0, tensor(*paths)]):
        try:
            fail(tensor("{exception being handled}.__traceback__{local big in fail}"))
        except MemoryError:
            # sorted() is native code, so the height of this function's stack is only in a register.
            held = [
                "{temporary value in main}",
                "[held by native code]{probably a temporary value}",
            ]
            max(tensor(*held), sorted([0], key=lambda _: serve()))
    return lambda: captured


threading.Thread(target=work, daemon=True).start()
started.wait()
main()
