"""Times PyTorch, and prints the seconds that a unit of work took and the process's CPU time."""

import argparse
import time
from collections.abc import Callable

import torch

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("work", choices=["empty", "encoder", "llama"])
parser.add_argument("count", type=int)
parser.add_argument("--stacks", type=int, default=1)
parser.add_argument("--warm-up", type=int, default=10, help="how many units are not timed")
parser.add_argument("--history", action="store_true", help="use PyTorch's own recorder")
arguments = parser.parse_args()
if arguments.history:
    torch.cuda.memory._record_memory_history(stacks="all")


def empty_tensors() -> list[Callable[[], object]]:
    """Returns functions that each have a line of their own."""
    source = ",\n".join(["lambda: torch.empty(256, device=device)"] * arguments.stacks)
    return eval(f"[{source}]", {"torch": torch, "device": torch.device("cuda")})


def encoder_steps() -> list[Callable[[], object]]:
    layer = torch.nn.TransformerEncoderLayer(512, 8, 2048, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 2).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    batch = torch.randn(8, 128, 512, device="cuda")

    def step() -> None:
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    return [step]


def llama_steps() -> list[Callable[[], object]]:
    import llama  # The other works run without transformers.

    return [llama.training_step()]


def repeat(count: int) -> float:
    began = time.perf_counter()
    for i in range(count):
        units[i % len(units)]()
    return (time.perf_counter() - began) / count


units = {"empty": empty_tensors, "encoder": encoder_steps, "llama": llama_steps}[arguments.work]()
repeat(max(len(units), arguments.warm_up))
# vramprof names the new stacks meanwhile, which it does once and not for each unit.
time.sleep(1.5)
print("result", repeat(arguments.count), time.process_time())
print(
    "tensors", torch.cuda.memory_stats()["allocation.all.allocated"], torch.cuda.memory_allocated()
)
