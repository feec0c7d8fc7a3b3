"""Makes the tensors of torch_holders.py, and gives path_checks what it needs for PyTorch."""

import contextlib

import path_checks
import torch
from path_checks import kinds


def note(tensor, path, seen_as=None, **options):
    shape = "x".join(map(str, tensor.shape)) if seen_as is None else seen_as
    dtype = str(tensor.dtype).removeprefix("torch.") if shape else ""
    options["is_view"] = bool(seen_as)
    path_checks.add(path, tensor.data_ptr(), tensor.nbytes, dtype, shape, **options)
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


def addresses_of(value):
    storage = value.untyped_storage() if torch.is_tensor(value) else value
    return [storage.data_ptr()] if torch.is_storage(storage) else []


def check(variables):
    with contextlib.suppress(torch.OutOfMemoryError):
        torch.empty(1 << 44, device="cuda")
    path_checks.check(variables, addresses_of, torch.cuda.memory_allocated)


def counters():
    return {"version": torch.__version__, **path_checks.results}
