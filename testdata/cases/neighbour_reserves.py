"""A process of the framework that the argument names starts a child, which needs 3 GiB of 8.

Truth: the parent uses little, but has reserved most of the card. TensorFlow does that in
advance. PyTorch keeps what a large temporary tensor took.
"""

import os
import subprocess
import sys

FIX = os.getenv("FIX")
CHILD = """
import ctypes
runtime, pointer = ctypes.CDLL("libcudart.so.12"), ctypes.c_void_p()
raise SystemExit(runtime.cudaMalloc(ctypes.byref(pointer), ctypes.c_size_t(3 << 30)))
"""

if sys.argv[1] == "tensorflow":
    if FIX == "tensorflow_memory_growth":
        os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"
    import tensorflow as tf

    weights = tf.Variable(tf.zeros((1024, 1024)))
else:
    import torch

    weights = torch.empty(1024, 1024, device="cuda")
    torch.empty(6 << 30, dtype=torch.uint8, device="cuda")  # ALLOCATES
    if FIX == "empty_other_cache":
        torch.cuda.empty_cache()
print(f"pid: {os.getpid()}", flush=True)
sys.exit(subprocess.run([sys.executable, "-c", CHILD], check=False).returncode)
