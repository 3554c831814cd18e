"""Which operator `check` blames where several could be, and what it takes to be meant."""

import math

import pytest
from training import assert_clean, findings, line_of, only_finding

import warplog

torch = pytest.importorskip("torch")
nn = torch.nn


def test_a_product_that_overflows_downwards_is_no_mask(device):
    x = torch.full((1, 2), 300.0, dtype=torch.float16, device=device)
    with warplog.trace("run.wlog"):
        x @ -x.T  # product
    assert (only_finding().line, only_finding().value) == (line_of("product"), "-inf")


def test_a_logarithm_is_blamed_for_what_a_product_makes_of_it(device):
    signs = torch.tensor([[1.0, -1.0]], device=device, requires_grad=True)
    with warplog.trace("run.wlog"):
        features = torch.zeros(1, 1, device=device).log()  # logarithm
        (features @ signs).sum().backward()
    assert only_finding().line == line_of("logarithm")


def test_a_mask_that_has_served_is_named_beside_the_nan(device):
    with warplog.trace("run.wlog"):
        for row in ([1.0, 0.0], [1.0, 1.0]):
            mask = (-1e9 * torch.tensor(row, device=device)).half()  # cast
            mask.softmax(0)  # softmax
    found = only_finding()
    assert (found.line, found.related["line"]) == (line_of("softmax"), line_of("cast"))


def test_a_bad_loss_and_its_slope_are_one_finding(device):
    weight = nn.Parameter(torch.zeros(2, device=device))
    optimizer = torch.optim.SGD([weight], 0.1)
    with warplog.trace("run.wlog"):
        (-weight.log().sum()).backward()
        optimizer.step()
    assert (only_finding().op, only_finding().outcome) == ("aten::log", "weights")


def test_an_overflow_in_the_optimizers_state(device):
    weight = nn.Parameter(torch.ones(2, device=device))
    optimizer = torch.optim.Adam([weight], foreach=False)
    with warplog.trace("run.wlog"):
        (weight * 1e30).sum().backward()
        optimizer.step()
    assert weight.isfinite().all() and optimizer.state[weight]["exp_avg_sq"].isinf().all()
    assert (only_finding().op, only_finding().phase) == ("aten::addcmul_", "optimizer")


def test_missing_labels_are_no_finding_if_they_are_left_out(device):
    labels = torch.tensor([1.0, math.nan, 3.0], dtype=torch.float64)
    with warplog.trace("run.wlog"):
        moved = labels.float().to(device)
        moved[~moved.isnan()].sum()
    assert_clean()
    with warplog.trace("run.wlog"):
        labels.to(device).nansum()
    assert only_finding().outcome == "vanished"


def test_a_birth_is_named_beside_what_comes_back_from_other_code(device):
    weight = nn.Parameter(torch.ones(2, device=device))
    with warplog.trace("run.wlog"):
        roots = (-torch.ones(2, device=device)).sqrt()  # birth
        (weight * torch.tensor(roots.tolist(), device=device)).sum().backward()
    seen, born = findings()
    assert (seen.outcome, seen.related["line"], born.line) == ("loss", *[line_of("birth")] * 2)


@pytest.mark.parametrize("options", [{"steps": "398-"}, {"keep": "1M"}])
def test_a_model_that_is_spoiled_before_the_log_begins(device, options):
    model = nn.Sequential(*(nn.Linear(4, 4) for _ in range(6))).to(device)
    optimizer = torch.optim.Adam(model.parameters(), foreach=False)
    with warplog.trace("run.wlog", **options):
        for step in range(400):
            optimizer.zero_grad()
            model(torch.full((1, 4), step - 0.5, device=device).sqrt()).sum().backward()
            optimizer.step()
    found = warplog.check("run.wlog").findings
    assert found and all(each.origin == "outside" for each in found)
    assert len(found) == 1 or "keep" in options  # which may cut a step in two


def test_a_checkpoints_nan_is_named_by_its_weight(device):
    model = nn.Sequential(nn.Linear(3, 2, device=device))
    state = {name: each.clone() for name, each in model.state_dict().items()}
    state["0.weight"][1, 2] = math.nan
    with warplog.trace("run.wlog"):
        model.load_state_dict(state)
        model(torch.ones(1, 3, device=device))
    assert (only_finding().weight, only_finding().element) == ("0.weight", [1, 2])
