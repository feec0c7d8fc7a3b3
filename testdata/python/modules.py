"""Every way of being in a module. Each allocation announces the labels that it should get."""

import collections
import threading

from cuda import allocate
from layers import Layer, Module


class Leaf(Module):
    def forward(self, root):
        allocate_in(root, self)


class Branch(Module):
    def forward(self, root):
        for child in self._modules.values():
            child(root)
        allocate_in(root, self)


def allocate_in(root, module):
    path = next(path for path, other in root.named_modules() if other is module)
    allocate(module=path, module_class=type(module).__name__)


def make_model():
    shared = Leaf()
    layers = {str(i): Branch(norm=shared, mlp=Branch(up=Leaf(), größe=Leaf())) for i in range(12)}
    model = Branch(layers=Branch(**layers), head=Leaf())
    model._modules = collections.OrderedDict(model._modules)
    return model


def parts_alone():
    model = make_model()
    # No module around this one has run yet.
    model._modules["layers"]._modules["3"](model)
    model(model)
    # A rerun on another thread has none of the frames of its parents.
    thread = threading.Thread(target=model._modules["layers"]._modules["5"], args=[model])
    thread.start()
    thread.join()


def changes():
    model = Branch(a=Branch(x=Leaf()), b=Branch(x=Leaf()))
    children = model._modules
    model(model)
    children["a"], children["b"] = children["b"], children["a"]
    model(model)
    children["c"] = children.pop("a")
    children["b"]._modules["new"] = Leaf()
    model(model)
    children["b"]._modules["new"].__class__ = type("Adapter", (Leaf,), {})
    children["b"](model)

    wrapper = Branch(inner=model)
    wrapper(wrapper)
    children["b"](wrapper)
    del wrapper
    children["b"](model)


def reused_addresses():
    addresses = []
    for i in range(30):
        model = Branch(**{f"head{i}": Branch(out=Leaf())})
        model(model)
        addresses.append(id(model._modules[f"head{i}"]._modules["out"]))
        del model
    assert len(set(addresses)) < len(addresses), "no address was reused"


def no_part_of_the_model():
    def forward():
        Module(allocate_in)(model, model._modules["caller"])

    model = Module(lambda: model._modules["caller"](), caller=Module(forward))
    model()
    allocate()


def keras():
    for i in range(10):
        inner = Layer(
            f"dense_{i}", lambda i=i: allocate(module=f"block.dense_{i}", module_class="Layer")
        )
        Layer("net", Layer("block", inner))()
        del inner
    Layer("net", lambda: allocate(module="net", module_class="Layer"))()


parts_alone()
changes()
reused_addresses()
no_part_of_the_model()
keras()
