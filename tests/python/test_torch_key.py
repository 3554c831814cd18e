"""Negated views, whose dispatch key the tracer shares from PyTorch 2.16 on."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from training import assert_clean, line_of, only_finding

import warplog

torch = pytest.importorskip("torch")


def negated(device):
    view = torch.tensor([1 + 2j, 3 + 4j], device=device).conj().imag
    assert view.is_neg()
    return view


@torch.library.custom_op("warplog_tests::inside", mutates_args=())
def inside(x: torch.Tensor) -> torch.Tensor:
    return x + negated(x.device)


def assert_signs(device):
    x = negated(device)
    assert (x * 2).tolist() == [-4, -8]
    assert x[1:].is_neg() and x.clone().tolist() == [-2, -4]
    assert torch.cat([x, x.neg()]).tolist() == [-2, -4, 2, 4]
    assert inside(torch.ones(2, device=device)).tolist() == [-1, -3]
    assert x.add_(1).tolist() == [-1, -3]


def test_they_keep_their_signs_in_a_trace_and_after_it(device):
    with warnings.catch_warnings(action="error"), warplog.trace("run.wlog"):
        assert_signs(device)
    assert_signs(device)
    assert_clean()


def test_a_nan_from_one_is_found(device):
    with warplog.trace("run.wlog"):
        negated(device).sqrt()  # root
    assert (only_finding().op, only_finding().line) == ("aten::sqrt", line_of("root"))


def test_one_does_not_bring_in_a_thread_that_is_not_traced(device):
    with ThreadPoolExecutor(1) as earlier:
        x = earlier.submit(negated, device).result()
        with warplog.trace("run.wlog"):
            assert earlier.submit(x.sqrt).result().isnan().all()
    assert all(each.op != "aten::sqrt" for each in warplog.check("run.wlog").findings)
