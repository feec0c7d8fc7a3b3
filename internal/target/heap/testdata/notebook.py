"""Runs cells in IPython, which keeps their results and the last exception."""

import contextlib
import io

from harness import serve
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
cells = [
    "from harness import tensor",
    *['tensor("Out[*]")'] * 4,
    'kept = tensor("kept")',
    "def fail(big): raise MemoryError",
    'fail(tensor("sys.last_traceback{local big in fail}"))',
]
with contextlib.redirect_stdout(io.StringIO()):
    for cell in cells:
        shell.run_cell(cell, store_history=True)
serve()
