"""Finds the layer of a PyTorch model that makes the first NaN.

python first_nan.py && logdump check run.wlog
"""

import functools

import torch

import warplog


def watch_layers(model: torch.nn.Module) -> None:
    """Watches each innermost layer's output, under the layer's name."""

    def watch_output(name: str, _layer: object, _inputs: object, output: object) -> None:
        for each in output if isinstance(output, tuple | list) else [output]:
            if isinstance(each, torch.Tensor):
                warplog.watch(name, each)

    for name, layer in model.named_modules():
        if not any(True for _ in layer.children()):
            layer.register_forward_hook(functools.partial(watch_output, name))


class Whiten(torch.nn.Module):  # type: ignore[misc]
    """Scales each row to unit variance. A constant row gives 0 / 0."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (x - x.mean(-1, keepdim=True)) / x.std(-1, keepdim=True)


def main() -> None:
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = torch.nn.Sequential()
    model.add_module("embed", torch.nn.Linear(32, 256, bias=False))
    model.add_module("activate", torch.nn.GELU())
    model.add_module("whiten", Whiten())
    model.add_module("head", torch.nn.Linear(256, 10))
    model.to(device, torch.bfloat16)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    watch_layers(model)

    with warplog.capture("run.wlog"):
        for step in range(50):
            batch = torch.randn(64, 32, device=device, dtype=torch.bfloat16)
            if step == 37:
                batch[5] = 0  # a sample that is all padding
            with warplog.scope("step", step):
                optimizer.zero_grad()
                model(batch).square().mean().backward()
                optimizer.step()


if __name__ == "__main__":
    main()
