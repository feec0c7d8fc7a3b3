"""Stand-ins for PyTorch's Module and Keras's Layer, with the file and function names of those."""

import types

TORCH = """
class Module:
    def __init__(self, forward=None, **children):
        self._modules = children
        if forward:
            self.forward = forward

    def named_modules(self, path="", seen=None):
        seen = set() if seen is None else seen
        if self not in seen:
            seen.add(self)
            yield path, self
            for name, child in self._modules.items():
                yield from child.named_modules(f"{path}.{name}" if path else name, seen)

    def _wrapped_call_impl(self, *args):
        return self.forward(*args)

    __call__ = _wrapped_call_impl
"""

KERAS = """
class Layer:
    def __init__(self, name, call):
        self.name, self.call = name, call

    def __call__(self):
        # As in Keras, an inner function uses self, which puts it in a cell.
        return (lambda: self.call())()
"""


def load(name, source):
    module = types.ModuleType(name)
    exec(compile(source, f"/site-packages/{name.replace('.', '/')}.py", "exec"), vars(module))
    return module


Module = load("torch.nn.modules.module", TORCH).Module
Layer = load("keras.src.layers.layer", KERAS).Layer
