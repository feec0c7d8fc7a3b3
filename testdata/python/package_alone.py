"""Uses all of the Python package, without a GPU. It can first become another user."""

import os
import sys

import vramprof

if sys.argv[1:] == ["as_stranger"]:
    os.setuid(65534)

with vramprof.range("outside"):
    if os.fork() == 0:
        with vramprof.range("child"):
            os._exit(0)
    os.wait()
report = vramprof.report()
print(vramprof.is_traced(), report._repr_html_() is not None, report)
