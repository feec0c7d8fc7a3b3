"""IPython keeps the result of each of 12 cells in Out, 3 GiB in all, after the variables go.

With an argument, one cell is run again and again in place of those. With "twice", it adds two
tensors to a list, and with "cuda", it loses a pointer. If REPORT is set, the last cell shows
vramprof's report, and its output is saved in that file.
"""

import json
import os
import sys

import nbclient
import nbformat
from jupyter_client import KernelManager

SET_UP = """
import ctypes, torch
torch.Tensor.__repr__ = lambda self: "tensor"
model = torch.nn.Linear(1024, 8192).cuda().requires_grad_(False)
x = torch.zeros(8192, 1024, device="cuda")
kept = []
def keep():
    kept.append(model(x))
"""
LOSE = "ctypes.CDLL('libcuda.so.1').cuMemAlloc_v2(ctypes.byref(ctypes.c_void_p()), 1 << 28);"
AGAIN = {"twice": ["keep()\nkeep()"] * 8, "cuda": [LOSE] * 10}
END = """
del model, x
print("kept:", sum(result.nbytes for result in Out.values()))
"""

silencer = ";" if os.getenv("FIX") == "clear_output" else ""
work = AGAIN[sys.argv[1]] if sys.argv[1:] else [f"model(x + {i}){silencer}" for i in range(12)]
sources = [SET_UP, *work, END]
if os.getenv("REPORT"):
    sources.append("import vramprof\nvramprof.report()")
notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(s) for s in sources])
kernel = KernelManager(transport="ipc", ip="kernel")  # It uses files in this folder, and no port.
kernel.shutdown_wait_time = 600  # On a busy machine, it would be killed before it has ended.
nbclient.NotebookClient(notebook, km=kernel, startup_timeout=600).execute(cleanup_kc=True)
print(notebook.cells[sources.index(END)].outputs[0].text)
if os.getenv("REPORT"):
    with open(os.environ["REPORT"], "w") as file:
        json.dump(notebook.cells[-1].outputs[0].data, file)
