"""IPython keeps the result of each of 12 cells in Out, 3 GiB in all, after the variables go."""

import os

import nbclient
import nbformat
from jupyter_client import KernelManager

SET_UP = """
import torch
torch.Tensor.__repr__ = lambda self: "tensor"
model = torch.nn.Linear(1024, 8192).cuda().requires_grad_(False)
x = torch.zeros(8192, 1024, device="cuda")
"""
END = """
del model, x
print("kept:", sum(result.nbytes for result in Out.values()))
"""

silencer = ";" if os.getenv("FIX") == "clear_output" else ""
sources = [SET_UP, *(f"model(x + {i}){silencer}" for i in range(12)), END]
notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(s) for s in sources])
kernel = KernelManager(transport="ipc", ip="kernel")  # It uses files in this folder, and no port.
kernel.shutdown_wait_time = 600  # On a busy machine, it would be killed before it has ended.
nbclient.NotebookClient(notebook, km=kernel, startup_timeout=600).execute(cleanup_kc=True)
print(notebook.cells[-1].outputs[0].text)
