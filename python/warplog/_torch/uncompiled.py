"""Keeps torch.compile out of the tracer's Python code, without importing the compiler."""

import functools
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any, TypeVar, cast

import torch

from .._imports import after_import

_Function = TypeVar("_Function", bound=Callable[..., Any])
_set_compiler = torch._C._dynamo.eval_frame.set_eval_frame


@functools.cache
def skip(code: CodeType) -> None:
    """What it calls may still be compiled."""

    def tell(compiler: ModuleType) -> None:
        compiler.skip_code(code)

    after_import("torch._dynamo.eval_frame", tell)


def uncompiled(function: _Function) -> _Function:
    """Nor is anything that it calls."""

    def run(*given: object, **named: object) -> object:
        compiler = _set_compiler(None)
        try:
            return function(*given, **named)
        finally:
            _set_compiler(compiler)

    skip(run.__code__)
    vars(run)["_torchdynamo_disable"] = True
    return cast(_Function, functools.wraps(function)(run))
