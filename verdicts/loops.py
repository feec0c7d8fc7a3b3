"""The loops of the generated programs.

In the slot `keep`, a step's tensors are in scope. The slot `after` runs between steps.
"""

from __future__ import annotations

import textwrap
from collections.abc import Callable

from .models import Pretrained
from .plan import Plan

LOSS = "F.cross_entropy($logits.flatten(0, -2), $targets)"


def block(*parts: str) -> str:
    return "\n".join(part.strip("\n") for part in parts if part)


def under(header: str, *parts: str) -> str:
    return block(header, textwrap.indent(block(*parts), "    "))


def forward(p: Plan) -> str:
    lines = block(f"$logits = {p.model.call}  #@forward", f"$loss = {LOSS}  #@forward")
    if p.autocast:
        lines = under('with torch.autocast("cuda", dtype=torch.bfloat16):', lines)
    return block(lines, *p.slots["keep"])


def between_steps(p: Plan) -> str:
    return block(*p.slots["after"], 'log_memory("step")')


def by_hand(p: Plan) -> str:
    update = block(
        p.rng.choice(("", "nn.utils.clip_grad_norm_($model.parameters(), 1.0)")),
        "$optimizer.step()  #@update",
        p.rng.choice(("$optimizer.zero_grad()", "$optimizer.zero_grad(set_to_none=False)")),
    )
    if p.accumulate > 1:
        update = under(f"if (step + 1) % {p.accumulate} == 0:", update)
    step = block(forward(p), "$loss.backward()  #@backward", update)
    fetch = f"$inputs, $targets = $make_batch({p.sizes})  #@batch"
    if p.inline:
        return under("for step in range(STEPS):", fetch, step, between_steps(p))
    return block(
        under("def $step(step, $inputs, $targets):", step, "return $loss.item()"),
        under(
            "for step in range(STEPS):", fetch, "$step(step, $inputs, $targets)", between_steps(p)
        ),
    )


def with_trainer(p: Plan) -> str:
    p.add("imports", "from transformers import Trainer, TrainerCallback, TrainingArguments")
    callback = under(
        "class Progress(TrainerCallback):",
        under(
            "def on_step_end(self, args, state, control, **kwargs):",
            "step = state.global_step - 1",
            between_steps(p),
        ),
    )
    if isinstance(p.model, Pretrained) and not p.slots["keep"] and "step" not in p.sizes:
        name, batch, collator, tags = "Trainer", "BATCH_SIZE", "None", "  #@forward,backward,update"
        definitions = """
sample = torch.zeros(LENGTH, dtype=torch.long)
dataset = [{"input_ids": sample, "labels": sample}] * (BATCH_SIZE * STEPS)"""
    else:
        name, batch, collator, tags = "CustomTrainer", "1", "collate", "  #@backward,update"
        definitions = block(
            "dataset = list(range(STEPS))",
            under(
                "def collate(rows):",
                "step = rows[0]",
                f'return dict(zip(("source", "target"), $make_batch({p.sizes})))  #@batch',
            ),
            under(
                "class CustomTrainer(Trainer):",
                under(
                    "def compute_loss(self, $model, data, **kwargs):",
                    "step = self.state.global_step",
                    '$inputs, $targets = data["source"], data["target"]',
                    forward(p),
                    "return $loss",
                ),
            ),
        )
    training = f"""
arguments = TrainingArguments(
    "checkpoints", per_device_train_batch_size={batch}, num_train_epochs=1,
    gradient_accumulation_steps={p.accumulate}, report_to=[], save_strategy="no",
    disable_tqdm=True, remove_unused_columns=False, dataloader_pin_memory=False,
)
trainer = {name}(
    model=$model, args=arguments, train_dataset=dataset, data_collator={collator},
    optimizers=($optimizer, None), callbacks=[Progress()],
)
trainer.train(){tags}"""
    return block(callback, definitions, training)


def with_lightning(p: Plan) -> str:
    p.add("imports", "import lightning")
    module = under(
        "class Task(lightning.LightningModule):",
        under("def __init__(self, $model):", "super().__init__()", "self.$model = $model"),
        under("def configure_optimizers(self):", "return $optimizer"),
        under(
            "def training_step(self, batch, step):",
            "$model, ($inputs, $targets) = self.$model, batch",
            forward(p),
            'self.log("loss", $loss, batch_size=BATCH_SIZE)',
            "return $loss",
        ),
    )
    callback = under(
        "class Progress(lightning.Callback):",
        under("def on_train_batch_end(self, trainer, task, out, batch, step):", between_steps(p)),
    )
    fit = f"""
def collate(step):
    return $make_batch({p.sizes})  #@batch
loader = torch.utils.data.DataLoader(range(STEPS), batch_size=None, collate_fn=collate)
trainer = lightning.Trainer(
    accelerator="cuda", devices=1, max_epochs=1, accumulate_grad_batches={p.accumulate},
    logger=False, enable_checkpointing=False, enable_progress_bar=False,
    enable_model_summary=False, callbacks=[Progress()],
)
trainer.fit(Task($model), loader)  #@backward,update"""
    return block(module, callback, fit)


def inference(p: Plan) -> str:
    decorator = p.rng.choice(("@torch.no_grad()", "@torch.inference_mode()"))
    return block("$model.eval()" * p.evaluating, "" if p.autograd and not p.control else decorator)


def generating(p: Plan) -> str:
    if isinstance(p.model, Pretrained):
        complete = """
# Kernels compute nothing on the simulator, so the flag that ends generate() needs help.
left = iter(range(TOKENS, -1, -1))
$model._has_unfinished_sequences = lambda *args, **kwargs: next(left) > 0
options = dict(max_new_tokens=TOKENS, do_sample=False, return_dict_in_generate=True)
past = $model.generate($inputs, **options).past_key_values  #@forward"""
    else:
        complete = """
past, text = [[] for _ in range(DEPTH)], [$inputs]
for _ in range(TOKENS):
    $logits = $model(text[-1], past)  #@forward
    text.append($logits.argmax(-1, keepdim=True))"""
    return block(
        inference(p),
        under("def $handle(step, $inputs):", complete, *p.slots["keep"]),
        under(
            "for step in range(STEPS):",
            f"$handle(step, $make_batch({p.sizes})[0])  #@batch",
            between_steps(p),
        ),
    )


def serving(p: Plan) -> str:
    call = "$handle(*request)"
    if p.catches:
        call = block(
            under("try:", call), under("except torch.OutOfMemoryError:", "traceback.print_exc()")
        )
    in_thread = block("worker = threading.Thread(target=serve)", "worker.start()", "worker.join()")
    return block(
        inference(p),
        under(
            "def $handle(step, batch_size, length):",
            "$inputs, $targets = $make_batch(batch_size, length)  #@batch",
            f"$logits = {p.model.call}  #@forward",
            *p.slots["keep"],
            "return $logits.max().item()",
        ),
        "requests = queue.Queue()",
        under("for step in range(STEPS):", f"requests.put((step, {p.sizes}))"),
        under(
            "def serve():",
            under(
                "while not requests.empty():",
                "request = requests.get()",
                "step = request[0]",
                call,
                between_steps(p),
            ),
        ),
        p.rng.choice(("serve()", in_thread)),
    )


LOOPS: dict[str, Callable[[Plan], str]] = {
    "hand": by_hand,
    "trainer": with_trainer,
    "lightning": with_lightning,
    "generate": generating,
    "server": serving,
}
