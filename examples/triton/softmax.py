"""Finds a NaN inside a Triton softmax: one row is masked out entirely."""

import torch
import triton.language as tl

import triton
import warplog
import warplog.triton as wl


@triton.jit
def softmax(Scores, Lengths, Out, ROWS: tl.constexpr, COLS: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    cols = tl.arange(0, COLS)[None, :]
    wl.span_begin("softmax")
    length = tl.load(Lengths + rows)
    wl.check(length > 0, row=rows, length=length)
    x = tl.load(Scores + rows * COLS + cols, mask=cols < length, other=-float("inf"))
    wl.debug("scores", mask=(rows == 3) & (cols < 2), x=x)
    weights = tl.exp(x - tl.max(x, 1, keep_dims=True))
    wl.watch("weights", weights)
    tl.store(Out + rows * COLS + cols, weights / tl.sum(weights, 1, keep_dims=True))
    wl.span_end("softmax")


torch.manual_seed(1)
scores = torch.randn(64, 128, device="cuda")
lengths = torch.randint(2, 128, (64,), device="cuda")
lengths[37] = 0
with warplog.capture("run.wlog"):
    softmax[(4,)](scores, lengths, torch.empty_like(scores), 16, 128)
print(warplog.check("run.wlog"))
