"""Keeps transformers from downloading anything, such as kernels. Import this first."""

import os

os.environ.update(HF_HUB_OFFLINE="1", USE_HUB_KERNELS="NO")
