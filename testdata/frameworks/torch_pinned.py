"""Leaves pinned blocks in use by a variable, in use by native code alone, and in PyTorch's cache.

It prints the bytes of each kind. With the argument "wait", it waits for a line before and after
its work.
"""

import ctypes
import sys

import torch

MIB = 1 << 20


def pinned(mib):
    return torch.empty(mib * MIB, dtype=torch.uint8, pin_memory=True)


def wait(name):
    if "wait" in sys.argv:
        print(name, flush=True)
        sys.stdin.readline()


torch.zeros(1, device="cuda")
wait("ready")
kept = [pinned(4) for _ in range(6)]
for tensor in kept:
    tensor.cuda(non_blocking=True)
del tensor, kept[2:]
# This takes a block from the cache again, with no call to CUDA.
kept.append(pinned(3))

# A capsule without a destructor leaves its tensor to native code.
capsule = torch.utils.dlpack.to_dlpack(pinned(8))
ctypes.pythonapi.PyCapsule_SetDestructor(ctypes.py_object(capsule), None)
del capsule

print("used:", 3 * 4 * MIB + 8 * MIB)
if hasattr(torch.cuda, "host_memory_stats"):
    print("pinned:", torch.cuda.host_memory_stats()["allocated_bytes.current"])
else:
    print("pinned:", 6 * 4 * MIB + 8 * MIB)
wait("done")
