"""The plain tensors that hold the values of any other kind."""

from collections.abc import Iterator
from typing import Any

import torch

_functorch = torch._C._functorch


def is_subclass(kind: Any) -> bool:
    """Whether Python code runs the operators of such tensors."""
    return kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def inner_tensors(tensor: Any, waits: bool) -> Iterator[tuple[str, Any]]:
    """Those of a subclass, such as a DTensor's shard, each with an ending for its name.

    A collective's result is left out while it is under way, unless this `waits` for it.
    """
    if not is_subclass(type(tensor)) or not hasattr(tensor, "__tensor_flatten__"):
        yield "", tensor
    elif hasattr(tensor, "trigger_wait"):
        if waits or tensor.completed:
            yield from inner_tensors(tensor.trigger_wait(), waits)
    elif tensor.is_nested:
        yield ".values", tensor._values
    else:
        members = {name: getattr(tensor, name) for name in tensor.__tensor_flatten__()[0]}
        inner = {name: each for name, each in members.items() if isinstance(each, torch.Tensor)}
        for name, each in inner.items():
            for ending, part in inner_tensors(each, waits):
                yield (f".{name}" if len(inner) > 1 else "") + ending, part


def _untransformed(tensor: Any) -> Any:
    """Under vmap it is the whole batch, with the outermost batch dimension first."""
    batch_dimensions = []
    while _functorch.is_functorch_wrapped_tensor(tensor):
        if _functorch.is_batchedtensor(tensor):
            batch_dimensions.append(_functorch.maybe_get_bdim(tensor))
        elif _functorch.is_functionaltensor(tensor):
            torch._sync(tensor)
        tensor = _functorch.get_unwrapped(tensor)
    for moved, dimension in enumerate(reversed(batch_dimensions)):
        tensor = tensor.movedim(moved + dimension, moved)
    return tensor


def _strided(tensor: Any) -> tuple[str, Any]:
    if tensor.is_nested:
        return ".values", tensor.contiguous().values()
    if tensor.is_quantized:
        return "", tensor.dequantize()
    if tensor.layout == torch.strided:
        return "", tensor
    if tensor.is_mkldnn:
        return "", tensor.to_dense()
    return ".values", tensor._values() if tensor.is_sparse else tensor.values()


def watched_parts(name: str, tensor: Any) -> list[tuple[str, Any]]:
    """What a watch of the tensor looks at. A part may still have no memory, as a fake one has."""
    is_wrapped = is_subclass(type(tensor)) or _functorch.is_functorch_wrapped_tensor(tensor)
    if (
        not (is_wrapped or tensor.is_nested or tensor.is_quantized)
        and tensor.layout == torch.strided
    ):
        return [(name, tensor)]
    parts = []
    with torch._C._DisableFuncTorch(), torch.no_grad():
        if tensor.is_nested and not tensor.is_contiguous():  # it may have holes
            tensor = tensor.contiguous()
        for first, inner in inner_tensors(_untransformed(tensor), waits=True):
            second, part = ("", inner) if is_subclass(type(inner)) else _strided(inner)
            parts.append((name + first + second, part))
    return parts
