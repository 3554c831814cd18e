"""A program that prints from a Triton kernel, and knows nothing of warplog."""

import sys

import torch
import triton.language as tl

import triton


@triton.jit
def negate(X, Y, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(X + i)
    tl.device_print("loaded: ", i, -x, tl.program_id(0))  # loaded
    print("here")
    tl.device_print("bits", x, hex=True)
    tl.store(Y + i, -x)


def negated(x):
    y = torch.empty_like(x)
    negate[(2,)](x, y, 8)
    return y


if __name__ == "__main__":
    values = torch.arange(16.0, device="cuda")
    function = torch.compile(negated, fullgraph=True) if "compiled" in sys.argv else negated
    assert torch.equal(function(values), -values)
