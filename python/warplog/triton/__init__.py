"""Logging inside @triton.jit functions.

    import warplog.triton as wl

    @triton.jit
    def scale(X, n, BLOCK: tl.constexpr):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        x = tl.load(X + i, mask=i < n)
        wl.info("loaded", mask=i < n, i=i, x=x)

Kernels log while a log is open, and otherwise just run. Nothing needs binding.
"""

from typing import Any

import triton

OLDEST_TRITON = (3, 3)

if tuple(map(int, triton.__version__.split(".")[:2])) < OLDEST_TRITON:
    raise ImportError(f"warplog.triton needs Triton 3.3 or later, and this is {triton.__version__}")

from . import _compiler, _inductor, _loading  # noqa: E402
from ._marks import DEBUG, ERROR, INFO, WARN  # noqa: E402
from ._sites import Call, builtin  # noqa: E402

__all__ = [
    "check",
    "debug",
    "error",
    "info",
    "span_begin",
    "span_end",
    "span_sum",
    "span_sum_begin",
    "span_sum_end",
    "span_sum_write",
    "warn",
    "watch",
]


@builtin
def debug(call: Call, /, event: str, mask: Any = None, **values: Any) -> None:
    """As `info`, at the level debug."""
    call.log(DEBUG, event, mask, values)


@builtin
def info(call: Call, /, event: str, mask: Any = None, **values: Any) -> None:
    """Logs one record for each element that `mask` keeps, with the keywords as its fields.

    The values and the mask are scalars or tiles, and are broadcast to one shape. A tile's records
    end with the field `index`, the element's place in it. A record's block is the program id.
    """
    call.log(INFO, event, mask, values)


@builtin
def warn(call: Call, /, event: str, mask: Any = None, **values: Any) -> None:
    """As `info`, at the level warn."""
    call.log(WARN, event, mask, values)


@builtin
def error(call: Call, /, event: str, mask: Any = None, **values: Any) -> None:
    """As `info`, at the level error. `logdump check` reports these."""
    call.log(ERROR, event, mask, values)


@builtin
def check(call: Call, /, condition: Any, mask: Any = None, **values: Any) -> None:
    """Logs the error "check" for each element that `mask` keeps and where `condition` is false."""
    call.check(condition, mask, values)


@builtin
def watch(call: Call, /, name: str, tile: Any, mask: Any = None) -> None:
    """Logs the health of the elements that `mask` keeps, in one record whose event is `name`.

    The record is a warning if the tile holds a NaN or an infinity, and `logdump check` reports it.
    """
    call.watch(name, tile, mask)


@builtin
def span_begin(call: Call, /, name: str) -> None:
    """Starts to time a stretch. It must end in the same block, or in one inside it."""
    call.start_span("span_begin", name)


@builtin
def span_end(call: Call, /, name: str, **values: Any) -> None:
    """Logs one info record for each warp, with `duration_ns` and the values, which are scalars."""
    call.write_span("span_begin", name, values)


@builtin
def span_sum(call: Call, /, name: str) -> None:
    """Starts a span for an inner loop, which sums its stretches in registers."""
    call.start_span("span_sum", name)


@builtin
def span_sum_begin(call: Call, /, name: str) -> None:
    """Begins one of a sum's stretches."""
    call.step_span("span_sum", "lap_begin", name)


@builtin
def span_sum_end(call: Call, /, name: str) -> None:
    """Adds the stretch to its sum."""
    call.step_span("span_sum", "lap_end", name)


@builtin
def span_sum_write(call: Call, /, name: str, **values: Any) -> None:
    """Logs the stretches' total and `count` as `span_end` would, and starts the sum again."""
    call.write_span("span_sum", name, values)


_compiler.install()
_loading.install()
_inductor.install()
