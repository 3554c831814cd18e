"""Sends tl.device_print to the log, in a program that may never import Triton."""

import warnings
from types import ModuleType

from ._imports import after_import


def _take_over(_: ModuleType) -> None:
    try:
        from .triton import _prints
    except ImportError as cause:
        warnings.warn(f"tl.device_print does not go to the log: {cause}", stacklevel=1)
    else:
        _prints.take_over()


def redirect() -> None:
    """Makes a site of each tl.device_print and print in the Triton kernels compiled from now on."""
    after_import("triton", _take_over)
