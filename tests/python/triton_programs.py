"""Programs that the Triton tests run as processes: triton_programs.py NAME [OPTION]."""

import sys

import torch
import triton.language as tl

import triton
import warplog
import warplog.triton
from warplog.triton import info


@triton.jit
def report(i, y):
    info("doubled", mask=i % 64 == 0, i=i, y=y)  # doubled


@triton.jit
def double(X, Y, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    y = 2 * tl.load(X + i)

    warplog.triton.watch("y", y)  # watched
    report(i, y)
    tl.store(Y + i, y)


tuned = triton.autotune([triton.Config({"BLOCK": 256}, warps) for warps in (1, 2, 4)], [])(double)


def plain(x):
    y = torch.empty_like(x)
    double[(len(x) // 256,)](x, y, 256)
    return y + 1


def autotuned(x):
    y = torch.empty_like(x)
    tuned[(len(x) // 256,)](x, y)
    return y + 1


@triton.jit
def stray(X):
    i = tl.arange(0, 8).to(tl.int64)
    offset = tl.where(i == 5, i << 40, i)
    warplog.triton.check(offset < 8, offset=offset)  # stray
    tl.store(X + offset, 0)


def faulty(x):
    stray[(1,)](x, num_warps=1)
    return x


def main(name, option=""):
    compiled = []
    triton.knobs.compilation.listener = lambda cache_hit, **_: compiled.append(not cache_hit)
    function = globals()[name]
    if option:
        from torch._inductor import config

        config.static_launch_user_defined_triton_kernels = "static" in option
        config.strict_static_triton_launcher = "static" in option
        config.triton.cudagraph_or_error = "graphs" in option
        config.triton.cudagraphs = "graphs" in option
        config.cpp_wrapper = "cpp" in option
        if "workers" in option:
            from torch._inductor.async_compile import AsyncCompile

            AsyncCompile.warm_pool()
            AsyncCompile.wait_pool_ready()
        function = torch.compile(function, fullgraph=True)
    with warplog.capture("run.wlog"):
        for step in range(4):
            x = torch.arange(512.0, device="cuda") + step
            assert torch.equal(function(x), 2 * x + 1)
    graph_hits = torch._dynamo.utils.counters["inductor"]["fxgraph_cache_hit"] if option else 0
    print(sum(compiled), graph_hits)


if __name__ == "__main__":
    main(*sys.argv[1:])
