"""The models of the generated programs, with rough formulas for their memory.

The formulas only choose sizes. A program's own counters show what really happened.
A batch has `batch_size` samples of some `length`: tokens, readings, or rows of an image.
"""

from __future__ import annotations

from dataclasses import dataclass

FLOAT = 4


@dataclass
class Model:
    width: int
    depth: int
    classes: int

    imports = ""
    source = ""
    # The call that gives the logits, and a layer whose output has `hidden()` bytes a position.
    call = "$model($inputs)"
    layer = ""
    largest_batch = 4096

    def weights(self) -> int:
        raise NotImplementedError

    def hidden(self) -> int:
        return FLOAT * self.width

    def saved(self) -> int:
        """The bytes that the layers save for the backward pass, for each position."""
        raise NotImplementedError

    def transient(self) -> int:
        """The most bytes that a layer needs at once without autograd, for each position."""
        raise NotImplementedError

    def logits(self) -> int:
        return FLOAT * self.classes


class MLP(Model):
    layer = "$model[1]"
    source = """
def $build():
    layers = [nn.Linear(128, WIDTH, device=DEVICE), nn.GELU()]  #@build
    for _ in range(DEPTH):
        layers += [nn.Linear(WIDTH, WIDTH, device=DEVICE), nn.GELU()]  #@build
    return nn.Sequential(*layers, nn.Linear(WIDTH, CLASSES, device=DEVICE))  #@build


def $make_batch(batch_size=BATCH_SIZE, length=LENGTH):
    readings = torch.randn(batch_size * length, 128, device=DEVICE)
    return readings, torch.randint(CLASSES, (batch_size * length,), device=DEVICE)
"""

    def weights(self) -> int:
        return FLOAT * self.width * (128 + self.depth * self.width + self.classes)

    def saved(self) -> int:
        return 2 * (self.depth + 1) * self.hidden()

    def transient(self) -> int:
        return 2 * self.hidden()


class CNN(Model):
    layer = "$model.features[0]"
    # Without cuDNN, a convolution is a loop over the samples, and that takes CPU time.
    largest_batch = 16
    source = """
torch.backends.cudnn.enabled = False


class $Net(nn.Module):
    def __init__(self):
        super().__init__()
        channels, layers = max(WIDTH // 16, 32), []
        for i in range(DEPTH):
            convolution = nn.Conv2d(channels if i else 3, channels, 3, padding=1, bias=False)
            layers += [convolution, nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
        self.features = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(4), nn.Flatten())
        self.dense = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(DEPTH))
        self.embed, self.head = nn.Linear(16 * channels, WIDTH), nn.Linear(WIDTH, CLASSES)

    def forward(self, images):
        h = self.embed(self.features(images))
        for layer in self.dense:
            h = F.relu(layer(h))
        return self.head(h)


def $build():
    with torch.device(DEVICE):
        return $Net()  #@build


def $make_batch(batch_size=BATCH_SIZE, length=LENGTH):
    images = torch.randn(batch_size, 3, length, 224, device=DEVICE)
    return images, torch.randint(CLASSES, (batch_size,), device=DEVICE)
"""

    def weights(self) -> int:
        return FLOAT * self.width * ((self.depth + 1) * self.width + self.classes)

    def hidden(self) -> int:
        return FLOAT * 224 * max(self.width // 16, 32)

    def saved(self) -> int:
        return 2 * (self.depth + 1) * self.hidden()

    def transient(self) -> int:
        return 4 * self.hidden()

    def logits(self) -> int:
        return 0


TOKENS = """

def $make_batch(batch_size=BATCH_SIZE, length=LENGTH):
    ids = torch.randint(CLASSES, (batch_size, length), device=DEVICE)
    return ids, ids.roll(-1, 1).flatten()
"""


class Transformer(Model):
    def weights(self) -> int:
        return FLOAT * self.width * (13 * self.depth * self.width + 2 * self.classes)

    def saved(self) -> int:
        return 20 * self.depth * self.hidden()

    def transient(self) -> int:
        return 13 * self.hidden()

    def keys_and_values(self) -> int:
        return 2 * self.depth * self.hidden()


class Llama(Transformer):
    layer = "$model.blocks[1]"
    source = f"""
class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm1, self.norm2 = nn.RMSNorm(WIDTH), nn.RMSNorm(WIDTH)
        self.q, self.k, self.v, self.o = (nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(4))
        self.gate, self.up = (nn.Linear(WIDTH, 3 * WIDTH, bias=False) for _ in range(2))
        self.down = nn.Linear(3 * WIDTH, WIDTH, bias=False)

    def attend(self, h, past):
        q, k, v = (f(h).unflatten(-1, (-1, 64)).transpose(1, 2) for f in (self.q, self.k, self.v))
        if past:
            k, v = torch.cat([past[0], k], 2), torch.cat([past[1], v], 2)
        if past is not None:
            past[:] = k, v
        h = F.scaled_dot_product_attention(q, k, v, is_causal=q.size(2) > 1)
        return self.o(h.transpose(1, 2).flatten(2))

    def forward(self, h, past):
        h = h + self.attend(self.norm1(h), past)
        normed = self.norm2(h)
        return h + self.down(F.silu(self.gate(normed)) * self.up(normed))


class $Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(CLASSES, WIDTH), nn.Linear(WIDTH, CLASSES, bias=False)
        self.blocks = nn.ModuleList(Block() for _ in range(DEPTH))

    def forward(self, ids, cache=None):
        h = self.embed(ids)
        for i, block in enumerate(self.blocks):
            h = block(h, cache and cache[i])
        return self.head(h[:, -1] if cache else h)


def $build():
    with torch.device(DEVICE):
        return $Net()  #@build
{TOKENS}"""


class BERT(Transformer):
    layer = "$model.layers[0].norm1"
    source = f"""
class $Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.head = nn.Embedding(CLASSES, WIDTH), nn.Linear(WIDTH, CLASSES)
        options = dict(activation="gelu", batch_first=True)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(WIDTH, WIDTH // 64, 4 * WIDTH, **options)
            for _ in range(DEPTH)
        )

    def forward(self, ids):
        h = self.words(ids)
        for layer in self.layers:
            h = layer(h)
        return self.head(h)


def $build():
    with torch.device(DEVICE):
        return $Net()  #@build
{TOKENS}"""


class Pretrained(Transformer):
    """A model class of transformers."""

    call = "$model(input_ids=$inputs).logits"


class TransformersLlama(Pretrained):
    imports = "from transformers import LlamaConfig, LlamaForCausalLM"
    layer = "$model.model.layers[1].mlp"
    source = f"""
def $build():
    config = LlamaConfig(
        hidden_size=WIDTH, intermediate_size=3 * WIDTH, num_hidden_layers=DEPTH,
        num_attention_heads=WIDTH // 64, vocab_size=CLASSES, eos_token_id=None, pad_token_id=1,
    )
    with torch.device(DEVICE):
        return LlamaForCausalLM(config)  #@build
{TOKENS}"""


class TransformersBERT(Pretrained):
    imports = "from transformers import BertConfig, BertForMaskedLM"
    layer = "$model.bert.encoder.layer[0].output"
    source = f"""
def $build():
    config = BertConfig(
        hidden_size=WIDTH, intermediate_size=4 * WIDTH, num_hidden_layers=DEPTH,
        num_attention_heads=WIDTH // 64, vocab_size=CLASSES, max_position_embeddings=512,
    )
    with torch.device(DEVICE):
        return BertForMaskedLM(config)  #@build
{TOKENS}"""
