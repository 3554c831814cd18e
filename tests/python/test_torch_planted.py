"""A fault that is planted anywhere in a model with masks and a scaler is found there, and alone."""

import math
import random

import pytest
from training import line_of, load_example, only_finding

import warplog

torch = pytest.importorskip("torch")
train = load_example()


def spoiled(tensor, position, value):
    """Divides one element by zero, as the only operator that can make a bad value here."""
    numerators, denominators = tensor.clone().flatten(), torch.ones_like(tensor).flatten()
    numerators[position], denominators[position] = math.isinf(value), 0
    return numerators.view(tensor.shape) / denominators.view(tensor.shape)  # fault


@pytest.mark.parametrize("seed", range(24))
def test_it_is_found_where_it_was_planted(device, seed):
    choose = random.Random(seed)
    dtype = choose.choice([torch.float16, torch.bfloat16])
    shape = train.Shape(layers=2, tokens=choose.choice([8, 48]), batch=choose.choice([1, 6]))
    training = train.Training(shape, device, dtype, fused=choose.random() < 0.5)
    if dtype == torch.float16:
        training.scaler = torch.amp.GradScaler(device, 2.0**20, growth_interval=2)
    path, module = choose.choice([each for each in training.model.named_modules() if each[0]])
    while isinstance(module, torch.nn.ModuleList):
        path, module = f"{path}.0", module[0]
    bad_step, value = choose.randrange(8), choose.choice([math.nan, math.inf])
    share, planted = choose.random(), []

    def plant(_module, _inputs, output):
        planted.append((int(share * output.numel()), list(output.shape)))
        return spoiled(output, planted[-1][0], value)

    with warplog.trace("run.wlog"):
        for step in range(bad_step + 3):
            hook = module.register_forward_hook(plant) if step == bad_step else None
            training.step()
            if hook:
                hook.remove()
    found = only_finding()
    assert (found.line, found.module) == (line_of("fault", __file__), path)
    assert (found.scope, [(found.index, found.shape)]) == ({"step": bad_step}, planted)
    has_bad_weights = not all(each.isfinite().all() for each in training.model.parameters())
    assert found.outcome == ("weights" if has_bad_weights else "loss")
