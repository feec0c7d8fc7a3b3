"""A trainer is deleted before the best model is loaded for a last evaluation.

An lru_cache on a method keeps the trainer and its 2 GiB of weights and gradients, so the new model
does not fit on a card of 3 GiB.
"""

import functools
import gc
import os

import torch


class Agent:
    def __init__(self):
        layers = [torch.nn.Linear(4096, 4096, device="cuda") for _ in range(16)]  # ALLOCATES
        self.net = torch.nn.Sequential(*layers)

    @functools.lru_cache(maxsize=1)  # noqa: B019
    def examples(self):
        return 20


agent = Agent()
for _ in range(agent.examples()):
    agent.net(torch.zeros(32, 4096, device="cuda")).sum().backward()
print("kept:", 2 * sum(weight.nbytes for weight in agent.net.parameters()), flush=True)
del agent
if os.getenv("FIX") == "clear_lru_cache":
    Agent.examples.cache_clear()
gc.collect()
torch.cuda.empty_cache()
best = Agent()
