"""Builds a PyTorch extension whose kernel logs half and bfloat16 values.

python extension.py && logdump run.wlog
"""

from pathlib import Path

import torch
from torch.utils.cpp_extension import load

import warplog

source = Path(__file__).with_name("square.cu")
load("square", [str(source)], is_python_module=False, **warplog.torch_flags())

with warplog.capture("run.wlog"):
    for dtype in (torch.float16, torch.bfloat16):
        x = torch.tensor([1.5, -2, 320], dtype=dtype, device="cuda")
        torch.ops.example.square_(x)
        warplog.watch(str(dtype), x)
