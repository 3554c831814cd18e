"""`watch` and `scope` as operators, which torch.compile keeps in its graphs and in their order.

Dynamo imports this module as it traces the first of those calls.
"""

import os
from typing import Any

import torch
from torch._higher_order_ops import effects

from .. import _scopes, _watching
from .._compiling import PREFIX
from . import replays

_library = torch.library.Library("warplog", "DEF")

# PyTorch 2.7 would take these operators for dead code in a graph that needs no gradients.
torch.fx.node.has_side_effect(effects.with_effects)


def _do_nothing(*_: object) -> None:
    pass


def _define(schema: str, function: Any) -> None:
    name = _library.define(schema)
    _library.impl(name, function, "CompositeExplicitAutograd")
    torch.library.register_fake(f"warplog::{name}", _do_nothing, lib=_library)
    operator = getattr(torch.ops.warplog, name).default
    torch.fx.node.has_side_effect(operator)
    effects._register_effectful_op(operator, effects._EffectType.ORDERED)


def _watch(tensors: list[Any], names: str, file: str, line: int) -> None:
    _watching.watch_all((file, line), zip(names.split("\n"), tensors, strict=True))


def _watch_batch(_: object, dimensions: Any, tensors: list[Any], *rest: object) -> Any:
    pairs = zip(tensors, dimensions[0], strict=True)
    torch.ops.warplog.watch(
        [each if at is None else each.movedim(at, 0) for each, at in pairs], *rest
    )
    return None, None


def _begin_scope(_: object, name: str, number: int, stream: int | None) -> None:
    _scopes.begin(name, number, stream, is_fixed=True)


_define("watch(Tensor[] tensors, str names, str file, int line) -> ()", _watch)
_define("begin_scope(Tensor anchor, str name, SymInt number, int? stream) -> ()", _begin_scope)
_define("end_scope(Tensor anchor) -> ()", lambda _: _scopes.end())
torch.library.register_vmap("warplog::watch", _watch_batch, lib=_library)
replays.set_apart()


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _caller() -> tuple[str, int]:
    stack = torch._guards.TracingContext.extract_stack()
    frame = [each for each in stack if not each.filename.startswith(PREFIX + os.sep)][-1]
    return frame.filename, frame.lineno


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _device() -> str:
    return f"cuda:{torch.cuda.current_device()}" if torch.cuda.is_initialized() else "cpu"


def _anchor() -> Any:
    """Inductor leaves an operator with no tensor on the GPU out of its CUDA graphs."""
    return torch.empty(1, device=_device())


def _plain(array: Any) -> Any:
    if not isinstance(array, torch.Tensor):
        return torch.as_tensor(array, dtype=torch.float64 if isinstance(array, float) else None)
    if array.is_nested:
        return array.values().detach()
    return (array.to_local() if hasattr(type(array), "to_local") else array).detach()


def watch(name: str, array: Any) -> None:
    arrays = _watching.members(name, array, ())
    if arrays:
        names = "\n".join([own_name.replace("\n", " ") for own_name, _ in arrays])
        torch.ops.warplog.watch([_plain(each) for _, each in arrays], names, *_caller())


def begin_scope(name: str, number: int, stream: Any) -> None:
    torch.ops.warplog.begin_scope(_anchor(), name, number, getattr(stream, "cuda_stream", stream))


def end_scope() -> None:
    torch.ops.warplog.end_scope(_anchor())
