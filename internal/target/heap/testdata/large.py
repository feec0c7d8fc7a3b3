"""Has as many instances, dicts and lists as its argument says, and a few tensors."""

import gc
import sys

from harness import Tensor, serve


class Sample:
    def __init__(self, number):
        self.fields = {"number": number, "tokens": [number]}
        self.tensor = Tensor(1) if number % 1000 == 0 else None


gc.disable()
samples = [Sample(number) for number in range(int(sys.argv[1]) // 3)]
serve()
