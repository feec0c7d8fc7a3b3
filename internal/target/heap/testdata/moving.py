"""Changes its heap when it is told to, so that a test can do that at any moment of a walk."""

import gc
import sys

from harness import Tensor


class Ring:
    def __init__(self, item):
        self.item = item
        self.cycle = self


gc.disable()
# The size of each tensor says which it is.
fixed = {"weight": Tensor(1)}
before = [Ring(Tensor(2)), Tensor(3)]
after = [None, None]
alias = Tensor(4)
lasting = [[alias]]
print("ready", flush=True)
for _ in sys.stdin:
    for i in range(2):
        before[i], after[i] = after[i], before[i]
    alias = None if alias else lasting[0][0]
    print("moved", flush=True)
