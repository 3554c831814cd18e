"""A training step under `warplog.trace`, beside the plain step and detect_anomaly, on a GPU."""

import contextlib
import functools
import os
import runpy
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import table

import warplog

table.need_torch_on_gpu()

import torch

EXAMPLE = runpy.run_path(str(Path(__file__).resolve().parents[2] / "examples/torch/train.py"))
Shape, Training = EXAMPLE["Shape"], EXAMPLE["Training"]
GPT2 = Shape(50304, 768, 12, 12, 1024, 8, fused_attention=True)
SMALL = Shape(1024, 128, 4, 4, 64, 8)
ROUNDS = 3
LONG_RUN = 10_000

Tool = Callable[[], contextlib.AbstractContextManager[object]]


def step_ms(training: Any, steps: int) -> float:
    start = time.perf_counter()
    for _ in range(steps):
        training.step()
    torch.cuda.synchronize()
    return 1e3 * (time.perf_counter() - start) / steps


@contextlib.contextmanager
def checked_trace(log: str, **options: Any) -> Iterator[None]:
    with warplog.trace(log, **options):
        yield
    table.require(not warplog.check(log).findings, "a healthy run has a finding")


def compare(name: str, training: Any, steps: int, tools: dict[str, Tool]) -> None:
    """The tools take turns, so that a change of the machine's speed meets them all."""
    times: dict[str, list[float]] = {tool: [] for tool in tools}
    for _ in range(ROUNDS):
        for tool, block in tools.items():
            with block():
                step_ms(training, 2)
                times[tool].append(step_ms(training, steps))
    medians = {tool: statistics.median(each) for tool, each in times.items()}
    plain, anomaly = medians.pop("plain"), medians.pop("detect_anomaly")
    for tool, median in medians.items():
        table.row(f"{name}, {tool}", "ms", median, "the plain step", plain)
    table.row(f"{name}, trace", "ms", medians["trace"], "detect_anomaly", anomaly)


def resident_mib(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def used_on_gpu_mib() -> float:
    free, total = torch.cuda.mem_get_info()
    return float(total - free - torch.cuda.memory_reserved()) / 2**20


def long_run(log: str) -> None:
    training = Training(Shape(layers=0), "cuda", torch.bfloat16, fused=True)
    step_ms(training, 5)
    untraced = used_on_gpu_mib()
    with warplog.trace(log):
        step_ms(training, LONG_RUN // 10)
        early = resident_mib(os.getpid()), used_on_gpu_mib()
        step_ms(training, LONG_RUN - LONG_RUN // 10)
        late = resident_mib(os.getpid()), used_on_gpu_mib()
    start = time.perf_counter()
    result = warplog.check(log)
    seconds = time.perf_counter() - start
    table.require(result, "a healthy run is not clean")
    table.row("the GPU's memory that a trace takes", "MiB", late[1] - untraced)
    table.row(f"growth from step 1,000 to {LONG_RUN:,}, host", "MiB", late[0] - early[0])
    table.row(f"growth from step 1,000 to {LONG_RUN:,}, GPU", "MiB", late[1] - early[1])
    table.row(
        "its log, for each operator", "B", os.path.getsize(log) / result.coverage["operations"]
    )
    table.row("its check", "M/s", result.coverage["operations"] / seconds / 1e6)


def main() -> None:
    warnings.filterwarnings("ignore", "Anomaly Detection")
    table.begin()
    with tempfile.TemporaryDirectory() as folder:
        log = os.path.join(folder, "run.wlog")
        long_run(log)
        trace = functools.partial(checked_trace, log)
        tools: dict[str, Tool] = {
            "plain": contextlib.nullcontext,
            "detect_anomaly": torch.autograd.detect_anomaly,
            "trace": trace,
            "device ring": functools.partial(trace, ring="device"),
            "stop": functools.partial(trace, stop=True),
            "before its steps": functools.partial(trace, steps="9000-"),
        }
        compare("GPT-2, 8 x 1024", Training(GPT2, "cuda", torch.bfloat16, fused=True), 5, tools)
        compare("launch-bound", Training(SMALL, "cuda", torch.bfloat16), 20, tools)


if __name__ == "__main__":
    main()
