"""Typed logging for CUDA kernels, NaN tracing for arrays, and logs as Arrow streams.

with warplog.trace("run.wlog"):
    train(model)

with warplog.capture("run.wlog"):
    warplog.watch("logits", model(batch))

table = pyarrow.table(warplog.read("run.wlog", event="op"))
"""

from . import _native
from ._analysis import Finding, Result, check, diff, last
from ._compiling import (
    bind,
    cmake_dir,
    include_dir,
    link_flags,
    nvrtc_options,
    torch_flags,
    unbind,
)
from ._native import Error
from ._reading import File, IncompleteLogError, IncompleteLogWarning, Records, read
from ._scopes import scope
from ._session import NotFiniteError, attach, capture, flush, note
from ._tracing import trace
from ._watching import operation, watch

__version__ = _native.version
__all__ = [
    "Error",
    "File",
    "Finding",
    "IncompleteLogError",
    "IncompleteLogWarning",
    "NotFiniteError",
    "Records",
    "Result",
    "attach",
    "bind",
    "capture",
    "check",
    "cmake_dir",
    "diff",
    "flush",
    "include_dir",
    "last",
    "link_flags",
    "note",
    "nvrtc_options",
    "operation",
    "read",
    "scope",
    "torch_flags",
    "trace",
    "unbind",
    "watch",
]
