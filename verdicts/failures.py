"""Faults that fill the card at once, and a context on the wrong card."""

from __future__ import annotations

from .leaks import scalars
from .loops import block, under
from .models import Pretrained
from .plan import MIB, Plan, Truth, need

STEP = ("batch", "forward", "backward", "update")


def fixed_lengths(p: Plan) -> None:
    p.sizes = "BATCH_SIZE, LENGTH"


def stale(p: Plan) -> Truth:
    """Each of two trials fits on the card, but something keeps the first one's model."""
    need(p.loop != "lightning")
    p.size_state(0.62, 0.68)
    p.batch, p.trials, p.steps = 2, 2, p.rng.randint(3, 10)
    need(p.batch * p.sample_bytes(p.trains) < 0.05 * p.card)
    # An optimizer with foreach needs another copy of the weights during its step.
    need(not p.trains or "fused" in p.optimizer or "foreach" in p.optimizer)
    name = p.free_names.pop()
    kept = "($model, $optimizer)" if p.trains else "$model"
    trial = "run_trial()"
    form = p.rng.choice(("result", "exception", "cache"))
    if form == "result":
        p.add("definitions", f"{name} = {{}}")
        p.add("finish", f'{name}["last"] = {kept}')
    elif form == "exception":
        p.add("definitions", f"{name} = []")
        p.add("finish", 'raise ValueError("the score is too low")')
        trial = block(
            under("try:", trial), under("except ValueError as error:", f"{name}.append(error)")
        )
    else:
        name = "describe"
        p.add("definitions", "@functools.cache\ndef describe(parts):\n    return repr(parts)")
        p.add("finish", f"describe({kept})")
    clean = block("gc.collect()", p.rng.choice(("", "torch.cuda.empty_cache()")))
    p.add("trials", under("for trial in range(2):", trial, clean, 'log_memory("trial")'))
    return Truth("stale", True, ["build"], [name])


def no_backward(p: Plan) -> Truth:
    # Lightning has moved the model away when it ends, and generate() turns autograd off.
    need(p.loop != "lightning" and not (p.loop == "generate" and issubclass(p.family, Pretrained)))
    p.model.depth, p.steps = p.rng.randint(6, 10), p.rng.randint(3, 12)
    p.size_state(0.04, 0.2)
    m = p.model
    batch = p.share(1.3, 2.0) // (p.length * (m.saved() + m.logits()))
    need(2 <= batch <= m.largest_batch and batch * p.sample_bytes(autograd=False) < 0.4 * p.card)
    if not p.trains:
        p.autograd, p.batch = True, batch
        fixed_lengths(p)
        return Truth("no_backward", True, ["forward"])
    p.size_work(0.05, 0.3)
    evaluate = under(
        f"for _ in range({p.rng.randint(1, 5)}):",
        f"$inputs, $targets = $make_batch({batch})",
        f"print({m.call}.max().item())  #@fault",
    )
    p.add("finish", "$model.eval()")
    p.add("finish", under("with torch.no_grad():", evaluate) if p.control else evaluate)
    return Truth("no_backward", True, ["fault"])


def model_state(p: Plan) -> Truth:
    p.model.depth = p.rng.randint(4, 12)
    p.size_state(1.25, 3.0)
    p.batch, p.length = 1, 16
    fixed_lengths(p)
    need(p.sample_bytes(p.trains) < 0.02 * p.card)
    return Truth("model_state", True, ["build", "backward", "update"], ["$model", "$optimizer"])


def working_set(p: Plan) -> Truth:
    """Every step is too large, or only one that comes after many that fit."""
    p.size_state(0.02, 0.15)
    fixed_lengths(p)
    large = p.batch_for(1.5, 3.0, p.trains)
    need(large >= 6)
    p.batch = large
    if p.loop != "trainer" and p.rng.random() < 0.5:
        p.size_work(0.05, 0.3)
        p.sizes = f"{large} if step == {p.rng.randrange(5, p.steps)} else BATCH_SIZE, LENGTH"
        p.catches = p.rng.random() < 0.5
        if p.trains and p.rng.random() < 0.5:
            scalars(p)  # A tiny leak is not what fills the card.
    return Truth("working_set", True, STEP)


def limit(p: Plan) -> Truth:
    p.size_state(0.02, 0.08)
    p.size_work(0.4, 0.5)
    fixed_lengths(p)
    fraction = p.rng.choice((0.15, 0.2, 0.25))
    in_environment = p.rng.random() < 0.4
    if not p.control and in_environment:
        setting = f"per_process_memory_fraction:{fraction}"
        p.add("top", f'os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "{setting}"')
    elif not p.control:
        p.add("before", f"torch.cuda.set_per_process_memory_fraction({fraction})")
    return Truth("limit", True, STEP)


def other_process(p: Plan) -> Truth:
    """The neighbour is a traced child that uses PyTorch, or a process that is not traced."""
    p.size_state(0.02, 0.08)
    p.size_work(0.4, 0.5)
    fixed_lengths(p)
    taken, traced, frees = p.share(0.68, 0.75) - 512 * MIB, p.rng.random() < 0.5, p.rng.random()
    need(taken > 0.55 * p.card)
    if not traced:
        p.neighbour = 0 if p.control else taken + 256 * MIB
    elif not p.control:
        use = "del index" if frees < 0.4 else "index += 1"
        worker = f"import torch; index = torch.zeros({taken // 4}, device=0); {use}; input('\\n')"
        p.add(
            "before",
            f"""
pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE)
helper = subprocess.Popen([sys.executable, "-c", {worker!r}], **pipes)
atexit.register(helper.communicate, b"\\n")
helper.stdout.readline()
print(json.dumps({{"point": "neighbour", "pid": helper.pid}}))""",
        )
    return Truth("other_process", True)


def stray_context(p: Plan) -> Truth:
    need(p.loop not in ("trainer", "lightning"))
    p.size_roomy()
    p.device = 1
    call = p.rng.choice(
        (
            "torch.cuda.synchronize(0)",
            "torch.cuda.mem_get_info(0)",
            'torch.ones(1, device="cuda:0").item()',
            "torch.cuda.Stream(0).synchronize()",
        )
    )
    p.add("before", "torch.cuda.set_device(DEVICE)")
    p.add("after", under(f"if step % {p.rng.choice((1, 5, 1000))} == 0:", call + "  #@fault"))
    return Truth("stray_context", False, ["fault"])
