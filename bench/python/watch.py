"""warplog.watch against the same summary in each library's own operations, with no wait in either.

The libraries' summaries do less: they give no first index and no digest, and write nothing down.
"""

import functools
import importlib
import importlib.util
import math
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy
import pyarrow
import table

import warplog


def microseconds(call: Callable[[], object], wait: Callable[[], object], calls: int) -> float:
    best = math.inf
    for _ in range(4):
        wait()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        best = min(best, time.perf_counter() - start)
    return best / calls * 1e6


def summarise(library: Any, x: Any) -> tuple[Any, ...]:
    return library.isnan(x).sum(), library.isinf(x).sum(), x.min(), x.max(), library.linalg.norm(x)


def compare(library: Any, x: Any, wait: Callable[[], object], kind: str = "") -> None:
    tiny = len(x) < 1000
    calls = 1000 if tiny else 5
    name = f"watch {len(x)} {str(x.dtype).removeprefix('torch.')}, {library.__name__}{kind}"
    watch = functools.partial(warplog.watch, "x", x)
    with tempfile.TemporaryDirectory() as folder:
        with warplog.capture(f"{folder}/run.wlog"):
            own = microseconds(watch, wait, calls)
        seen = pyarrow.table(warplog.read(f"{folder}/run.wlog", "op"))["output"]
    nans, infs = map(float, summarise(library, x)[:2])
    least, most, norm = map(float, summarise(library, x[library.isfinite(x)])[2:])
    last = seen[-1].as_py()
    table.require(len(seen) == 4 * calls, "the number of records")
    health = [last[member] for member in ("nan_count", "inf_count", "min", "max")]
    table.require(health == [nans, infs, least, most], name)
    table.require(math.isclose(last["norm"], norm, rel_tol=0.01), f"{name}: the norm")
    baseline = microseconds(functools.partial(summarise, library, x), wait, calls // 5)
    table.row(name, "us", own, f"{library.__name__} operations", baseline)
    if tiny:
        table.row(f"{name}, no log open", "us", microseconds(watch, wait, calls))


def many_arrays(library: Any, arrays: list[Any], wait: Callable[[], object]) -> None:
    def watch_each() -> None:
        for array in arrays:
            warplog.watch("x", array)

    together = functools.partial(warplog.operation, "step", updated={"x": arrays})
    with tempfile.TemporaryDirectory() as folder:
        with warplog.capture(f"{folder}/run.wlog"):
            own, apart = microseconds(together, wait, 5), microseconds(watch_each, wait, 5)
        events = warplog.read(f"{folder}/run.wlog").events
    table.require(events["op"] == 20 * (1 + len(arrays)), "the number of records")
    table.row(f"operation on {len(arrays)} arrays, {library.__name__}", "us", own, "watches", apart)


def optional(name: str) -> Any:
    return importlib.util.find_spec(name) and importlib.import_module(name)


table.begin()
torch, cupy = optional("torch"), optional("cupy")
if torch and torch.cuda.is_available():
    for dtype in (torch.float64, torch.float32, torch.bfloat16, torch.float16):
        compare(torch, torch.randn(1 << 26, dtype=dtype, device="cuda"), torch.cuda.synchronize)
    for count in (1 << 20, 16):
        compare(torch, torch.randn(count, device="cuda"), torch.cuda.synchronize)
    many_arrays(torch, list(torch.randn(1000, 256, device="cuda")), torch.cuda.synchronize)
generator = numpy.random.default_rng(1)
for count in (1 << 26, 16):
    values = generator.random(count, numpy.float32) - 0.5
    if cupy and cupy.is_available():
        compare(cupy, cupy.asarray(values), cupy.cuda.runtime.deviceSynchronize)
    compare(numpy, values, lambda: None)
masked = generator.random((16, 1024, 1024), numpy.float32)
masked[:, ~numpy.tri(1024, dtype=bool)] = -math.inf
compare(numpy, masked.ravel(), lambda: None, ", under a causal mask")
