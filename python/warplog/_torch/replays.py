"""Keeps a graph's records in their scopes, which cover a replay only if they hold nothing else."""

import functools
from typing import Any

import torch

from .. import _scopes
from .uncompiled import uncompiled


@functools.cache
def set_apart() -> None:
    replay = torch.cuda.CUDAGraph.replay

    @uncompiled
    @functools.wraps(replay)
    def replay_alone(graph: Any) -> None:
        _scopes.renew_innermost()
        replay(graph)
        _scopes.renew_innermost()

    torch.cuda.CUDAGraph.replay = replay_alone
