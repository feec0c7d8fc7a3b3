"""Faults that leave memory in the allocator's cache, where it is of no use."""

from __future__ import annotations

from .failures import fixed_lengths
from .loops import block, under
from .plan import MIB, Plan, Truth, need


def new_streams(p: Plan) -> Truth:
    """A freed block serves only its own stream, and each step makes a new stream."""
    p.size_state(0.02, 0.05)
    p.size_work(0.02, 0.05)
    fixed_lengths(p)
    p.steps = p.rng.randint(12, 28)  # PyTorch has 32 streams to hand out.
    floats = p.share(0.35, 0.6) // p.steps // 4
    p.add(
        "definitions",
        f"""
def export_features():
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        staging = torch.zeros({floats}, device=DEVICE)  #@fault
        staging.mul_(2)
    stream.synchronize()""",
    )
    p.add("after", "export_features()")
    return Truth("cache_growth", False, ["fault"], also=["fragmentation"])


def pinched_segment(p: Plan) -> Truth:
    """The weights land in a large freed segment, and a request is larger than what is left."""
    need(p.loop != "lightning")
    p.size_state(0.04 * p.copies, 0.06 * p.copies)
    need(p.copies == 1 or "fused" in p.optimizer)
    p.batch, p.steps = 2, p.rng.randint(3, 12)
    need(p.batch * p.sample_bytes(p.trains) < 0.05 * p.card)
    floats = p.share(0.54, 0.6) // 4
    p.add(
        "before",
        block(
            f"corpus = torch.randn({floats}, device=DEVICE)  #@fault",
            "print(corpus.max().item())",
            "del corpus",
            "torch.cuda.empty_cache()" * p.control,
        ),
    )
    p.add("finish", f"index = torch.zeros({floats}, device=DEVICE)")
    return Truth("fragmentation", True, ["fault", "build"], ["$model"])


def size_starved(p: Plan) -> int:
    """Sizes a step that needs much of the card. Returns the floats that leave it too little."""
    p.size_state(0.02, 0.08)
    p.size_work(0.4, 0.5)
    fixed_lengths(p)
    taken = p.share(0.72, 0.78) - 256 * MIB
    need(taken > 0.6 * p.card)
    return taken // 4


def side_stream(p: Plan) -> Truth:
    """One small result keeps a large segment of another stream from being released."""
    floats = size_starved(p)
    prepare = block(
        f"corpus = torch.randn({floats}, device=DEVICE)  #@fault",
        "del corpus",
        f"centroids = torch.zeros({p.rng.choice((2, 4, 8))} << 20, device=DEVICE)  #@fault",
    )
    stream = "current_stream" if p.control else "Stream"
    p.add("before", under(f"with torch.cuda.stream(torch.cuda.{stream}()):", prepare))
    return Truth("fragmentation", True, ["fault"], ["centroids"])


def graph_pools(p: Plan) -> Truth:
    """Each graph has a pool of its own, though they could share one."""
    count = p.rng.randint(6, 16)
    floats = size_starved(p) // count
    p.add(
        "before",
        f"""
graphs, total, shared = [], torch.zeros(1, device=DEVICE), torch.cuda.graph_pool_handle()
for bucket in range({count}):
    graphs.append(torch.cuda.CUDAGraph())
    with torch.cuda.graph(graphs[-1]{", pool=shared" * p.control}):
        total += torch.ones({floats}, device=DEVICE)[0]  #@fault""",
    )
    return Truth("fragmentation", True, ["fault"])
