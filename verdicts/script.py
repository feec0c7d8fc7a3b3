"""Writes a plan as a script. The script has no hint of its truth."""

from __future__ import annotations

import re
from collections import defaultdict
from string import Template

from .loops import LOOPS, block, under
from .plan import Plan

NAMES = {
    "model": "model net network lm",
    "optimizer": "optimizer opt optim",
    "inputs": "x inputs source",
    "targets": "y targets labels",
    "logits": "logits scores y_hat prediction",
    "loss": "loss objective cost",
    "build": "build_model create_net load",
    "make_batch": "make_batch next_batch sample_data",
    "step": "train_step update run_batch",
    "handle": "handle predict respond",
    "Net": "Net Backbone Predictor",
}

MODULES = "atexit collections copy functools gc json os queue random subprocess sys threading"
MODULES += " traceback types"

LOG_MEMORY = """
def log_memory(point, **more):
    stats = torch.cuda.memory_stats_as_nested_dict(DEVICE)
    for name, key in ("used", "requested_bytes"), ("reserved", "reserved_bytes"):
        more[name], more["peak_" + name] = stats[key]["all"]["current"], stats[key]["all"]["peak"]
    devices = range(torch.cuda.device_count())
    more["contexts"] = [d for d in devices if torch._C._cuda_hasPrimaryContext(d)]
    more["blocks"] = stats["allocation"]["all"]["current"]
    print(json.dumps({"point": point, **more}), flush=True)
"""


def body(p: Plan) -> str:
    work = block(
        *p.slots["before"],
        "$model = $build()  #@build",
        f"$optimizer = torch.optim.{p.optimizer}" * p.trains,
        *p.slots["setup"],
        'log_memory("ready", weights=sum(p.nbytes for p in $model.parameters()))',
        LOOPS[p.loop](p),
        *p.slots["finish"],
    )
    if p.trials > 1:
        return block(under("def run_trial():", work), *p.slots["trials"])
    if p.in_main:
        return block(under("def main():", work), under('if __name__ == "__main__":', "main()"))
    return work


def write(p: Plan) -> tuple[str, dict[str, list[int]], dict[str, str]]:
    """Returns the script, the numbers of the lines with each tag, and the names that it uses."""
    names = {role: p.rng.choice(words.split()) for role, words in NAMES.items()}
    m, work = p.model, body(p)
    constants = block(
        f'DEVICE = "cuda:{p.device}"',
        f"WIDTH, DEPTH, CLASSES = {m.width}, {m.depth}, {m.classes}",
        f"BATCH_SIZE, LENGTH, STEPS = {p.batch}, {p.length}, {p.steps}",
        f"TOKENS = {p.tokens}" * (p.loop == "generate"),
        f"random.seed({p.rng.randrange(100)})",
    )
    parts = [
        block(*p.slots["top"]),
        block("import torch", "import torch.nn.functional as F", "from torch import nn"),
        block(m.imports, *p.slots["imports"]),
        constants,
        LOG_MEMORY,
        m.source,
        *p.slots["definitions"],
        work,
    ]
    code = "\n\n".join(block(part) for part in parts if part)
    used = [name for name in MODULES.split() if re.search(rf"\b{name}\.", code)]
    text = Template(block(*(f"import {name}" for name in used)) + "\n\n" + code).substitute(names)

    lines: list[str] = []
    tagged = defaultdict(list)
    for line in text.splitlines():
        line, _, tags = line.partition("  #@")
        lines.append(line)
        for tag in filter(None, tags.split(",")):
            tagged[tag].append(len(lines))
    return "\n".join(lines) + "\n", tagged, names
