"""Trains a small GPT on random tokens. It knows nothing of warplog, and has four bugs to pick from.

python -m warplog train.py --bug overflow
"""

import argparse
import dataclasses
import math

import torch
from torch import Tensor, nn

BUGS = ("backward", "overflow", "optimizer", "data")
FIRST_BAD_STEP = 8


@dataclasses.dataclass
class Shape:
    vocabulary: int = 256
    width: int = 64
    heads: int = 4
    layers: int = 4
    tokens: int = 32
    batch: int = 4
    fused_attention: bool = False


class Attention(nn.Module):  # type: ignore[misc]
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.gain = 1.0
        self.project_in = nn.Linear(shape.width, 3 * shape.width)
        self.project_out = nn.Linear(shape.width, shape.width)
        self.register_buffer("future", torch.ones(shape.tokens, shape.tokens).triu(1).bool())

    def forward(self, x: Tensor) -> Tensor:
        projected = self.project_in(x).unflatten(-1, (3, self.shape.heads, -1))
        queries, keys, values = projected.permute(2, 0, 3, 1, 4)
        if self.shape.fused_attention:
            attend = nn.functional.scaled_dot_product_attention
            mixed = attend(queries, keys, values, is_causal=True)
        else:
            scores = (self.gain * queries) @ (self.gain * keys).mT  # overflow: beyond 65504
            scores = scores.masked_fill(self.future, -math.inf) / math.sqrt(keys.shape[-1])
            mixed = scores.softmax(-1) @ values
        return self.project_out(mixed.transpose(1, 2).flatten(2))


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(shape.width) for _ in range(2))
        self.attention = Attention(shape)
        hidden = 4 * shape.width
        self.mlp = nn.Sequential(
            nn.Linear(shape.width, hidden), nn.GELU(), nn.Linear(hidden, shape.width)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(self.norms[0](x))
        return x + self.mlp(self.norms[1](x))


class GPT(nn.Module):  # type: ignore[misc]
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.embed = nn.Embedding(shape.vocabulary, shape.width)
        self.prosody = nn.Linear(4, shape.width)
        self.positions = nn.Parameter(torch.zeros(shape.tokens, shape.width))
        self.blocks = nn.Sequential(*(Block(shape) for _ in range(shape.layers)))
        self.norm = nn.LayerNorm(shape.width)
        self.head = nn.Linear(shape.width, shape.vocabulary, bias=False)

    def forward(self, tokens: Tensor, prosody: Tensor, kept: Tensor) -> tuple[Tensor, Tensor]:
        x = self.embed(tokens) + self.positions
        x = x + self.prosody(prosody)  # data: a NaN comes in
        x = self.blocks(x)
        lengths = (x * kept).square().sum(-1).sqrt()  # backward: the slope at 0 is infinite
        return self.head(self.norm(x)), lengths.mean()


class Training:
    def __init__(self, shape: Shape, device: str, dtype: torch.dtype, fused: bool = False) -> None:
        torch.manual_seed(0)
        self.device, self.dtype = device, dtype
        self.model = GPT(shape).to(device)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), fused=fused or None)
        self.scaler = torch.amp.GradScaler(device, enabled=dtype == torch.float16)
        # The last token of the vocabulary never occurs.
        self.text = torch.randint(shape.vocabulary - 1, (shape.batch, shape.tokens + 1)).to(device)
        self.prosody = torch.randn(shape.batch, shape.tokens, 4).to(device)
        self.kept = torch.ones(shape.batch, shape.tokens, 1, device=device)

    def plant(self, bug: str) -> None:
        if bug == "backward":
            self.kept[2, 9] = 0
        elif bug == "overflow":
            self.model.blocks[2].attention.gain = 400.0
        elif bug == "optimizer":
            self.optimizer.param_groups[0]["eps"] = 0.0
        elif bug == "data":
            prosody = self.prosody.cpu().numpy().copy()
            prosody[3, 17, 1] = math.nan
            self.prosody = torch.from_numpy(prosody).to(self.device)

    def step(self) -> Tensor:
        self.optimizer.zero_grad()
        with torch.autocast(self.device, self.dtype):
            logits, length = self.model(self.text[:, :-1], self.prosody, self.kept)
            loss = nn.functional.cross_entropy(logits.flatten(0, 1), self.text[:, 1:].flatten())
        self.scaler.scale(loss + 0.01 * length).backward()
        self.scaler.step(self.optimizer)  # optimizer: 0 / 0 for a row that has no gradient
        self.scaler.update()
        return loss.detach()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bug", choices=BUGS)
    parser.add_argument("--steps", type=int, default=16)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    given = parser.parse_args()
    dtype = torch.float16 if given.bug == "overflow" else torch.bfloat16
    training = Training(Shape(), given.device, dtype)
    for step in range(given.steps):
        if step == FIRST_BAD_STEP:
            training.plant(given.bug)
        loss = training.step()
    print(f"loss after {given.steps} steps: {loss:.3f}")


if __name__ == "__main__":
    main()
