"""Triton's sites against tl.device_print, and what sites and spans cost a tensor-core matmul."""

import contextlib
import ctypes
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy
import pyarrow
import table

import warplog

table.need_torch_on_gpu("triton")

import torch
import triton.language as tl

import triton
import warplog.triton as wl

VALUES = 1 << 20
FIFO_BYTES = 1 << 30
LIBC = ctypes.CDLL(None)
STDOUT_BUFFER = ctypes.create_string_buffer(1 << 20)
FULLY_BUFFERED = 0


@triton.jit
def roots(X, Y, PRINTS: tl.constexpr):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    y = tl.sqrt(tl.load(X + i))
    if PRINTS:
        tl.device_print("y", y)
    else:
        wl.info("y", y=y)
    tl.store(Y + i, y)


@triton.jit
def matmul(A, B, C, N: tl.constexpr, K: tl.constexpr, SITES: tl.constexpr):
    if SITES == "spans":
        wl.span_begin("tile")
        wl.span_begin("addresses")
    m = tl.program_id(0) * 128 + tl.arange(0, 128)[:, None]
    n = tl.program_id(1) * 256 + tl.arange(0, 256)[None, :]
    a = A + m * K + tl.arange(0, 64)[None, :]
    b = B + n * K + tl.arange(0, 64)[:, None]
    total = tl.zeros((128, 256), tl.float32)
    if SITES == "spans":
        wl.span_end("addresses")
        wl.span_begin("loop")
    if SITES == "sums":
        wl.span_sum("dot")
    for k in range(0, K, 64):
        if SITES == "scalar":
            wl.debug("step", k=k)
        if SITES == "print" and tl.program_id(2) > 0:
            tl.device_print("step", k)
        left, right = tl.load(a + k), tl.load(b + k)
        if SITES == "sums":
            wl.span_sum_begin("dot")
        total = tl.dot(left, right, total)
        if SITES == "sums":
            wl.span_sum_end("dot")
    if SITES == "spans":
        wl.span_end("loop")
        wl.span_begin("store")
    if SITES == "sums":
        wl.span_sum_write("dot")
    if SITES == "check":
        wl.check(total == total, total=total)
    if SITES == "watch":
        wl.watch("total", total)
    tl.store(C + m * N + n, total.to(tl.bfloat16))
    if SITES == "spans":
        wl.span_end("store")
        wl.span_end("tile")


def milliseconds(work: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1e3


@contextlib.contextmanager
def output_to(path: str) -> Iterator[None]:
    """With a large buffer, since the driver prints through C's stdout."""
    terminal = os.dup(1)
    stdout = ctypes.c_void_p.in_dll(LIBC, "stdout")
    LIBC.setvbuf(stdout, STDOUT_BUFFER, FULLY_BUFFERED, ctypes.c_size_t(len(STDOUT_BUFFER)))
    with open(path, "w") as file:
        os.dup2(file.fileno(), 1)
        yield
    os.dup2(terminal, 1)
    os.close(terminal)


def against_device_print(folder: str) -> None:
    """Each is timed from the launch until its file has every value. The first run warms up."""
    x = torch.rand(VALUES, device="cuda")
    y = torch.empty_like(x)

    def log() -> None:
        roots[(VALUES // 1024,)](x, y, False)
        warplog.flush()

    def print_all() -> None:
        roots[(VALUES // 1024,)](x, y, True)
        torch.cuda.synchronize()
        LIBC.fflush(None)

    with output_to(f"{folder}/printed"):
        _, *printing = (milliseconds(print_all) for _ in range(4))
    with open(f"{folder}/printed") as file:
        table.require(sum(1 for _ in file) == 4 * VALUES, "the number of printed lines")
    with warplog.capture(f"{folder}/run.wlog"):
        _, *logging = (milliseconds(log) for _ in range(8))
    records = pyarrow.table(warplog.read(f"{folder}/run.wlog", "y"))
    logged = numpy.sort(records["y"].to_numpy())
    table.require(numpy.array_equal(logged, numpy.sort(y.cpu().numpy()).repeat(8)), "the values")
    own, baseline = statistics.median(logging), statistics.median(printing)
    table.row(f"{VALUES} floats to a file", "ms", own, "tl.device_print, 1 GiB FIFO", baseline)


def cost_in_matmul(folder: str, depth: int) -> None:
    """Runs with and without the sites take turns, since the GPU's clock drifts as it heats."""
    size, launches, rounds = 8192, 2, 60
    a, b = torch.randn(2, size, depth, device="cuda", dtype=torch.bfloat16)
    c = torch.empty(size, size, device="cuda", dtype=torch.bfloat16)
    grid = size // 128, size // 256
    product = a @ b.T

    def microseconds(sites: str) -> Any:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        for launch in range(1 + launches):
            if launch == 1:
                start.record()
            matmul[grid](a, b, c, size, depth, sites, num_warps=8)
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / launches * 1e3

    def compare(name: str, sites: str) -> None:
        orders = [("", sites), (sites, "")] * (rounds // 2)
        times = [{each: microseconds(each) for each in order} for order in orders]
        c.zero_()
        microseconds(sites)
        table.require(torch.allclose(c, product, rtol=0.02, atol=0.5), "the product")
        plain = statistics.median(each[""] for each in times)
        ratio = statistics.median(each[sites] / each[""] for each in times)
        table.row(f"matmul, K {depth}: {name}", "us", plain * ratio, "no site", plain)

    compare("device_print that never fires", "print")
    compare("site in the loop, no log", "scalar")
    compare("check of the result, no log", "check")
    compare("watch of the result, no log", "watch")
    with warplog.capture(f"{folder}/run.wlog"):
        compare("four spans a tile", "spans")
        compare("summing span in the loop", "sums")
        compare("check of the result", "check")
        compare("watch of the result", "watch")
    tiles = grid[0] * grid[1] * (1 + launches) * (1 + rounds)
    spans = dict.fromkeys(["tile", "addresses", "loop", "store", "dot"], 8 * tiles)
    table.require(
        warplog.read(f"{folder}/run.wlog").events == spans | {"total": tiles}, "the records"
    )


table.begin()
torch.cuda.init()
torch.zeros(1, device="cuda")
triton.runtime.driver.active.utils.set_printf_fifo_size(FIFO_BYTES)
with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
    against_device_print(scratch)
    for k in 8192, 2048:
        cost_in_matmul(scratch, k)
