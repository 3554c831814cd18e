"""warplog.scope: a name and a number for a block's records, on its thread and its stream."""

import contextlib
import functools
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

from . import _native, _session

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _OpenScopes(threading.local):
    """Compiled code begins and ends a scope by two operators, which share nothing else."""

    def __init__(self) -> None:
        self.stack: list[tuple[str, int, int | None]] = []  # a name, a number and a stream


_open = _OpenScopes()


def is_compiling() -> bool:
    """Whether torch.compile is tracing the caller, and not running it."""
    torch = sys.modules.get("torch")
    return torch is not None and torch.compiler.is_dynamo_compiling()


def current_streams() -> list[int]:
    """Those of PyTorch and CuPy, where they use a GPU."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    current: list[int] = []
    if torch and torch.cuda.is_initialized():
        current.append(torch.cuda.current_stream().cuda_stream)
    if cupy and cupy.is_available():
        current.append(cupy.cuda.get_current_stream().ptr)
    return current


def _current_stream() -> int | None:
    current = current_streams()
    # A stream that the program chose counts for more than the default one, which is 0.
    return next(filter(None, current), 0) if current else None


def begin(name: str, number: int, stream: Any, is_fixed: bool = False) -> None:
    if stream is None:
        handle = _current_stream()
    else:
        handle = int(getattr(stream, "cuda_stream", getattr(stream, "ptr", stream)))
    with _session.outside_step(name == "step"):
        _native.scope_begin(name, number)
        try:
            if handle is not None:
                _native.stream_scope_begin(handle, name, number, is_fixed)
        except BaseException:
            _native.scope_end()
            raise
    _open.stack.append((name, number, handle))


def end() -> None:
    name, _, handle = _open.stack.pop()
    with _session.outside_step(-(name == "step")):
        try:
            if handle is not None:
                _native.stream_scope_end(handle)
        finally:
            _native.scope_end()


def renew_innermost() -> None:
    """Ends it on its stream and begins it again, with the tracer's step."""
    with _session.outside_step():
        for name, number, handle in _open.stack[-1:]:
            if handle is not None:
                _native.stream_scope_end(handle)
                _native.stream_scope_begin(handle, name, number, False)


class scope:
    """Marks the records of a `with` block or a function with a name and a number: ("step", 4000).

    It covers this thread and, in the order of `stream`, the current GPU. `stream` is PyTorch's,
    CuPy's or a handle. By default it is the current stream of PyTorch or CuPy.
    """

    def __init__(self, name: str, number: int, stream: object = None) -> None:
        self._name = name
        self._number = number
        self._stream = stream

    def __enter__(self) -> None:
        if is_compiling():
            from ._torch import compiled

            compiled.begin_scope(self._name, self._number, self._stream)
        else:
            begin(self._name, self._number, self._stream)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if is_compiling():
            from ._torch import compiled

            compiled.end_scope()
        elif kind is None:
            end()
        else:
            with contextlib.suppress(_native.Error):  # a GPU fault must not hide its cause
                end()

    def __call__(self, function: _Function) -> _Function:
        _session.refuse_deferred(function)

        @functools.wraps(function)
        def in_scope(*given: object, **named: object) -> object:
            with scope(self._name, self._number, self._stream):
                return function(*given, **named)

        return cast(_Function, in_scope)
