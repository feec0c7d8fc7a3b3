"""A rank works on GPU 1, and its loader thread pins memory without choosing a device.

Truth: that makes a context on GPU 0. It needs two devices.
"""

import ctypes
import os
import threading

import torch

FIX = os.getenv("FIX")
DEVICE = 1
if FIX == "hide_other_gpus":
    os.environ["CUDA_VISIBLE_DEVICES"], DEVICE = "1", 0

runtime = ctypes.CDLL("libcudart.so.12")
torch.cuda.set_device(DEVICE)
net = torch.nn.Linear(4096, 4096).cuda()


def loader():
    if FIX == "set_device_in_thread":
        torch.cuda.set_device(DEVICE)
    staging, size = ctypes.c_void_p(), ctypes.c_size_t(16 << 20)
    assert runtime.cudaHostAlloc(ctypes.byref(staging), size, 0) == 0  # ALLOCATES


thread = threading.Thread(target=loader)
thread.start()
thread.join()
for _ in range(20):
    net(torch.zeros(256, 4096, device="cuda")).sum().backward()
