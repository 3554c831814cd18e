"""Where PyTorch calls the tracer. The hooks stay for good, and do nothing while none is at work."""

import functools
import os
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch.optim import optimizer as optimizers

from .. import _native, _session
from .._arrays import ON_CPU, unseen_operand
from .._imports import after_import
from . import replays, shim
from .uncompiled import skip, uncompiled


class _Capture(NamedTuple):
    is_recorded: bool = False
    stepped: Sequence[Any] = ()  # optimizers


_captures: weakref.WeakKeyDictionary[Any, _Capture] = weakref.WeakKeyDictionary()


def _wrap(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """While a tracer is at work, the decorated function gets it, the original and the arguments."""
    original = getattr(owner, name)

    def install(hook: Callable[..., Any]) -> None:
        def wrapper(*given: Any, **named: Any) -> Any:
            if _session.tracer is None:
                return original(*given, **named)
            return hook(_session.tracer, original, *given, **named)

        skip(wrapper.__code__)
        skip(hook.__code__)
        setattr(owner, name, functools.wraps(original)(wrapper))

    return install


@uncompiled
def _is_in_operator() -> bool:
    """A compiled region counts as one."""
    return bool(shim.load().is_in_operator())


# ---- The optimizer ----


def _watched_closure(tracer: Any, optimizer: Any, closure: Any) -> Any:
    @functools.wraps(closure)
    def run_closure(*given: Any, **named: Any) -> Any:  # places.py knows this name
        result = closure(*given, **named)
        tracer.before_update(optimizer)
        return result

    return run_closure


@uncompiled
def _enter_step(optimizer: Any, given: tuple[Any, ...], named: dict[str, Any]) -> Any:
    tracer, frame = _session.tracer, sys._getframe()
    while frame.f_back and frame.f_code.co_filename != optimizers.__file__:
        frame = frame.f_back
    if not tracer or not tracer.enter_step(optimizer, frame):
        return None
    if callable(closure := named.get("closure")):
        return given, {**named, "closure": _watched_closure(tracer, optimizer, closure)}
    if len(given) > 1 and callable(given[1]):
        return (given[0], _watched_closure(tracer, optimizer, given[1]), *given[2:]), named
    tracer.before_update(optimizer)
    return None


@uncompiled
def _leave_step(optimizer: Any, *_: object) -> None:
    if _session.tracer:
        _session.tracer.leave_step(optimizer)


def _hook_optimizers() -> None:
    optimizers.register_optimizer_step_pre_hook(_enter_step)
    optimizers.register_optimizer_step_post_hook(_leave_step)

    @_wrap(torch.amp.GradScaler, "step")
    def scaled_step(
        tracer: Any, step: Any, scaler: Any, optimizer: Any, *given: Any, **named: Any
    ) -> Any:
        before = tracer.step, len(tracer.captured)
        try:
            result = step(scaler, optimizer, *given, **named)
        except FloatingPointError:
            # The scaler lends these to a fused optimizer, and would use them in its next step.
            vars(optimizer).pop("grad_scale", None)
            vars(optimizer).pop("found_inf", None)
            raise
        if (tracer.step, len(tracer.captured)) == before:
            tracer.skip_step(optimizer)
        return result

    @_wrap(torch.autograd, "_engine_run_backward")
    def run_backward(tracer: Any, run: Any, outputs: Any, *given: Any, **named: Any) -> Any:
        is_outermost = torch._C._current_graph_task_id() < 0 and not _is_in_operator()
        if tracer.is_recording and is_outermost and not torch._guards.TracingContext.try_get():
            tracer.before_backward(outputs)
        return run(outputs, *given, **named)


# ---- Graphs and compiled code ----


def _hook_graphs() -> None:
    replays.set_apart()

    @_wrap(torch.cuda.CUDAGraph, "capture_end")
    def end_capture(tracer: Any, end: Any, graph: Any) -> None:
        captured, tracer.captured = tracer.captured, []
        end(graph)
        _captures[graph] = _Capture(tracer.is_recording, captured)

    @_wrap(torch.cuda.CUDAGraph, "replay")
    def replay(tracer: Any, run: Any, graph: Any) -> None:
        is_recorded, stepped = _captures.get(graph, _Capture())
        run(graph)
        if tracer.is_recording and not is_recorded and not _is_in_operator():
            _native.log_operation(sys._getframe(2), "replay", 0, ON_CPU, unseen_operand("graph"))
        try:
            for optimizer in stepped:
                tracer.after_update(optimizer)
        finally:
            if stepped:
                tracer.advance(len(stepped))


def _hook_regions(output_code: ModuleType) -> None:
    @_wrap(output_code.CompiledFxGraph, "__call__")
    def run_region(tracer: Any, run: Any, graph: Any, inputs: Any) -> Any:
        if _is_in_operator():
            return run(graph, inputs)
        is_forward = not (graph.fx_kwargs.get("is_backward") or graph.fx_kwargs.get("is_inference"))
        return tracer.shim.run_region(run, graph, inputs, graph.mutated_input_idxs, is_forward)


@functools.cache
def install() -> None:
    _hook_optimizers()
    _hook_graphs()
    after_import("torch._inductor.output_code", _hook_regions)

    # These operators, such as cond and flex_attention, have a dispatcher of their own.
    key = torch._C._parse_dispatch_key(shim.load().KEY)
    torch._ops._HIGHER_ORDER_OP_DEFAULT_FALLTHROUGH_DISPATCH_KEYS.append(key)
    for operator in torch._ops._higher_order_ops.values():
        operator.fallthrough(key)

    @_wrap(threading.Thread, "_bootstrap_inner")
    def start_thread(tracer: Any, start: Any, thread: Any) -> None:
        tracer.shim.trace_thread(True)
        start(thread)

    os.register_at_fork(
        after_in_child=lambda: _session.tracer and _session.tracer.resume_in_child()
    )
