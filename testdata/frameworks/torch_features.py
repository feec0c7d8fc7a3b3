"""Tunes a small adapter on weights from torch.load, and keeps a slice of every step's output."""

import io

import stopping
import torch
from torch import nn

WIDTH, RANK, BATCH, LAYERS, STEPS = 512, 8, 2048, 4, 30

arguments = stopping.parser(__doc__, []).parse_args()


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.base = nn.Linear(WIDTH, WIDTH, bias=False).requires_grad_(False)
        self.adapter = nn.Sequential(
            nn.Linear(WIDTH, RANK, bias=False), nn.Linear(RANK, WIDTH, bias=False)
        )

    def forward(self, x):
        return self.base(x) + self.adapter(x)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(*(Block() for _ in range(LAYERS)))

    def forward(self, x):
        return self.layers(x)


def load():
    """No frame of these allocations says that they are parameters."""
    loaded, file = Model(), io.BytesIO()
    torch.save(loaded.state_dict(), file)
    file.seek(0)
    loaded.load_state_dict(torch.load(file, map_location="cuda"), assign=True)
    return loaded


def step():
    output = model(batch)
    output.sum().backward()
    optimizer.step()
    # This is the step's peak, with all gradients alive.
    torch.empty(64 << 20, dtype=torch.uint8, device="cuda")
    optimizer.zero_grad()
    return output.detach()[0]


model, batch, features = load(), torch.zeros(BATCH, WIDTH, device="cuda"), []
trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
optimizer = torch.optim.Adam(trainable)
for _ in range(STEPS):
    features.append(step())


def counters():
    state = [t for values in optimizer.state.values() for t in values.values() if t.is_cuda]
    return {
        "parameters": sum(t.nbytes for t in model.parameters()),
        "gradients": sum(t.nbytes for t in trainable),
        "optimizer": sum(t.nbytes for t in state),
        "kept": sum(t.untyped_storage().nbytes() for t in features),
        "viewed": sum(t.nbytes for t in features),
    }


stopping.reach(stopping.EXIT, arguments, counters)
