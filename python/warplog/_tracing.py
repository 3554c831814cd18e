"""warplog.trace: a block in which PyTorch's operators are recorded."""

import atexit
import contextlib
import os
import re
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

from . import _native, _session
from ._imports import after_import

_ALL_STEPS = range(1 << 62)


class Settings(NamedTuple):
    stop: bool
    steps: range
    eager: bool

    @property
    def spelled_steps(self) -> str:
        is_open = self.steps.stop == _ALL_STEPS.stop
        return f"{self.steps.start}-{'' if is_open else self.steps.stop - 1}"


def parse_steps(steps: int | range | str | None) -> range:
    if isinstance(steps, range) and steps.step == 1:
        window = steps
    elif found := re.fullmatch(r"\s*(?=-?\s*[0-9])([0-9]*)\s*(-?)\s*([0-9]*)\s*", str(steps)):
        first, dash, last = found.groups()
        last = last if dash else first
        window = range(int(first or 0), int(last) + 1 if last else _ALL_STEPS.stop)
    else:
        window = _ALL_STEPS if steps is None else range(0)
    if not window or window.start < 0 or (isinstance(steps, int) and steps < 0):
        raise ValueError(f"steps: {steps!r} is not a window, such as 9000-9100, 9000- or 7")
    return window


class _Inheritance:
    """Starts a tracer in a worker, once that has imported PyTorch."""

    def __reduce__(self) -> tuple[Any, ...]:
        return (_inherit, (_session.tracer.settings,)) if _session.tracer else (object, ())


def _inherit(settings: Settings) -> _Inheritance:
    lasting = contextlib.ExitStack()
    atexit.register(lasting.close)
    after_import("torch", lambda _: lasting.enter_context(tracing(settings, marks_now=False)))
    return _Inheritance()


_session.bequeath("warplog.trace", _Inheritance())


def _check_log(settings: Settings) -> None:
    log = _session.open_log()
    if settings.stop and not (log and log.path):
        raise _native.Error("stop needs a log to check, but the output is off or stderr")
    if settings.steps != _ALL_STEPS:
        _session.note("warplog.steps", settings.spelled_steps)


@contextlib.contextmanager
def _adjusted(tracer: Any, settings: Settings) -> Iterator[None]:
    """For a block inside another, whose steps count on."""
    outer = tracer.settings
    steps = outer.steps if settings.steps == _ALL_STEPS else settings.steps
    tracer.settings = Settings(outer.stop or settings.stop, steps, outer.eager or settings.eager)
    tracer.advance(0)
    try:
        yield
    finally:
        tracer.settings = outer
        tracer.advance(0)


@contextlib.contextmanager
def _started(settings: Settings, marks_now: bool) -> Iterator[None]:
    from ._torch import hooks, tracer

    started = _session.tracer = tracer.Tracer(settings, marks_now)
    hooks.install()
    started.shim.trace_thread(True)
    if _session.is_standing and threading.current_thread() is not threading.main_thread():
        started.shim.trace_main_thread()
    try:
        yield
    finally:
        _session.tracer = None
        started.shim.trace_thread(False)
        started.end()


@contextlib.contextmanager
def tracing(settings: Settings, marks_now: bool = True) -> Iterator[None]:
    """Records operators in the log that is open, or inherited."""
    import torch

    if marks_now:
        _check_log(settings)
    with contextlib.ExitStack() as stack:
        if settings.eager:
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        outer = _session.tracer
        stack.enter_context(_adjusted(outer, settings) if outer else _started(settings, marks_now))
        yield


@_session.block
def trace(
    out: str | os.PathLike[str] | None = None,
    *,
    stop: bool = False,
    steps: int | range | str | None = None,
    eager: bool = False,
    **settings: Any,
) -> Iterator[None]:
    """Records PyTorch's operators for a `with` block, or for each call of a decorated function.

    It opens a log as `capture(out, **settings)` does, unless one is open and none is asked for.
    The scope `step` counts from 0, and rises after each optimizer step, taken or skipped.

    With `stop`, an optimizer's step raises NotFiniteError before it applies a NaN or an infinity,
    or just after it has made one. `steps` is a window, such as range(9000, 9100) or "9000-".
    `eager` turns torch.compile off, so that each operator is seen.
    """
    from ._torch import shim

    chosen = Settings(bool(stop), parse_steps(steps), bool(eager))
    shim.load()  # a failure then leaves an earlier log as it is
    with contextlib.ExitStack() as stack:
        if out is not None or settings or not _session.open_log():
            stack.enter_context(
                _session.capture(out, **{"ring": _session.default_ring()} | settings)
            )
        stack.enter_context(tracing(chosen))
        yield
