"""What the tests of the PyTorch tracer share. Lines are found by the comments that end them."""

import importlib.util
import inspect
import sys
from pathlib import Path

import warplog

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/torch/train.py"


def load_example():
    spec = importlib.util.spec_from_file_location("train", EXAMPLE)
    sys.modules["train"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def line_of(mark, path=None):
    """In the file, or else in the calling test."""
    if path:
        lines, first = Path(path).read_text().splitlines(), 1
    else:
        lines, first = inspect.getsourcelines(sys._getframe(1).f_code)
    (found,) = [first + i for i, line in enumerate(lines) if f"  # {mark}" in line]
    return found


def findings(**options):
    result = warplog.check("run.wlog", **options)
    assert not result.gaps, result
    return result.findings


def only_finding(**options):
    found = findings(**options)
    assert len(found) == 1, warplog.check("run.wlog", **options)
    return found[0]


def assert_clean():
    result = warplog.check("run.wlog")
    assert result.ok, result
    assert result.coverage["operations"] > 0
    return result
