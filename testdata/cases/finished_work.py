"""Work that is over still has much of a card of 2 GiB. The argument says which work.

Each way prints how many bytes it keeps without need.
"""

import os
import sys
import tempfile

import torch
from torch import nn

FIX = os.getenv("FIX")
MIB = 1 << 20


def build(layers, width=2048):
    blocks = [nn.Linear(width, width, bias=False, device="cuda") for _ in range(layers)]
    return nn.Sequential(*blocks)


def train(model, rows=64):
    for _ in range(3):
        model.zero_grad()
        model(torch.zeros(rows, 2048, device="cuda")).sum().backward()


def parse():
    table = torch.zeros(1000 * MIB, dtype=torch.uint8, device="cuda")
    print("kept:", table.nbytes, flush=True)
    raise ValueError("the table is empty")


def fall_back():
    return torch.zeros(900 * MIB, dtype=torch.uint8, device="cuda")


def saved_exception():
    errors = []
    try:
        parse()
    except ValueError as error:
        errors.append(str(error) if FIX == "drop_exception" else error)
    fall_back()


def except_block():
    try:
        parse()
    except ValueError:
        if FIX != "retry_outside_except":
            fall_back()
    fall_back()


def old_model():
    """The second model is built without trouble, and fails only when it is trained."""
    first = build(32)
    train(first)
    print("kept:", 2 * 32 * 16 * MIB, flush=True)
    if FIX == "delete_old_model":
        del first
    second = build(32)
    train(second)


def checkpoint():
    model = build(36)
    with tempfile.TemporaryFile() as file:
        torch.save(model.state_dict(), file)
        file.seek(0)
        state = torch.load(file, map_location="cpu" if FIX == "load_checkpoint_to_cpu" else None)
    model.load_state_dict(state)
    print("kept:", 36 * 16 * MIB, flush=True)
    train(model)


def previous_output():
    model = nn.Sequential(nn.Linear(64, 64), nn.Linear(64, 30000)).cuda()
    print("kept:", 8192 * 30000 * 4, flush=True)
    with torch.no_grad():
        for _ in range(3):
            scores = model(torch.zeros(8192, 64, device="cuda"))
            scores.argmax(1)
            if FIX == "delete_previous_output":
                del scores


globals()[sys.argv[1]]()
