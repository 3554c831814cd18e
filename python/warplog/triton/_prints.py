"""tl.device_print as a site."""

import ast
from typing import Any

import triton.language as tl
from triton.compiler.code_generator import CodeGenerator

from ._marks import INFO
from ._sites import Call, as_builtin, plain, shape_of, users_keywords

_tritons_print = tl.device_print


def _log(call: Call, prefix: str, *values: Any, hex: Any = False) -> None:
    event = plain(prefix).strip().rstrip(":= ") or "device_print"
    texts = [ast.unparse(node) for node in call.node.args[1:]]
    if len(texts) != len(values):  # they came from a starred tuple
        texts = [f"value{i + 1}" for i in range(len(values))]
    # Triton prints each value by itself, so values of different shapes are not broadcast.
    by_shape: dict[tuple[int, ...], list[tuple[str, Any]]] = {} if values else {(): []}
    for text, value in zip(texts, values, strict=True):
        tensor = call.tensor(text, value)
        logged = call.bits(tensor) if plain(hex) else tensor
        by_shape.setdefault(shape_of(tensor), []).append((text, logged))
    for fields in by_shape.values():
        call.log_elements(event, INFO, None, fields)


def _print(prefix: Any, *values: Any, _generator: Any = None, **keywords: Any) -> Any:
    if _generator is None:
        return _tritons_print(prefix, *values, **keywords)
    keywords = users_keywords(keywords)
    call = Call(_generator)
    if call.obstacle(values) or not isinstance(plain(prefix), str):
        return call.run(_tritons_print, prefix, *values, **keywords)
    return _log(call, prefix, *values, **keywords)


device_print = as_builtin(_tritons_print, _print)
device_print.__module__ = __name__


def builtin_named(name: str) -> object:
    """What a name means in a jitted function if no global has it."""
    return CodeGenerator.builtin_namespace.get(name)


def is_taken_over() -> bool:
    return tl.device_print is device_print


def take_over() -> None:
    tl.device_print = tl.core.device_print = device_print
    CodeGenerator.builtin_namespace["print"] = device_print
