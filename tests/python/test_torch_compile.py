"""torch.compile, with `watch` and `scope` inside it and under `trace`."""

import pytest
from training import assert_clean, findings, line_of, only_finding

import warplog

torch = pytest.importorskip("torch")


@pytest.fixture(autouse=True)
def compiled_anew():
    torch.compiler.reset()
    torch._dynamo.utils.counters.clear()


@pytest.fixture(params=["aot_eager", "inductor", "reduce-overhead"])
def compile_whole(request, device):
    if request.param == "reduce-overhead" and device == "cpu":
        pytest.skip("it makes CUDA graphs")
    option = "mode" if request.param == "reduce-overhead" else "backend"
    yield lambda function: torch.compile(function, fullgraph=True, **{option: request.param})
    assert not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]


def batches(device, bad_step, steps=6):
    for step in range(steps):
        x = torch.ones(4, 8, device=device)
        x[1, 2] = -1 if step == bad_step else 1
        yield x.requires_grad_()


@warplog.scope("head", 7)
def head(y):
    warplog.watch("both", {"double": 2 * y, "none": None, "list": [y + 1]})
    return y.sum()


def watching(x):
    for layer in range(2):
        with warplog.scope("layer", layer):
            y = (x + 1 - layer).sqrt()
            warplog.watch(f"y{layer}", y)  # watch
    return head(y)


def test_watch_and_scope_break_no_graph(logdump, device, compile_whole):
    compiled = compile_whole(watching)
    with warplog.capture("run.wlog"):
        for step, x in enumerate(batches(device, 4)):
            with warplog.scope("step", step):
                loss = compiled(x)
            loss.backward()
    records = logdump.records("run.wlog")
    names = [each["fields"]["output"]["name"] for each in records]
    assert names == ["y0", "y1", "both.double"] * 6
    own = [{"layer": 0}, {"layer": 1}, {"head": 7}]
    scopes = [{"step": step, **scope} for step in range(6) for scope in own]
    # CUDA graphs are warmed up on another stream than that of the step.
    first = 3 if records[0].get("scope_unknown") else 0
    assert [each["scope"] for each in records[first:]] == scopes[first:]
    first = findings()[0]
    assert (first.operand, first.index, first.line) == ("y1", 10, line_of("watch", __file__))


def test_a_watch_alone_is_in_the_scope_around_the_call(device, compile_whole):
    def roots(x):
        warplog.watch("roots", y := x.sqrt())
        return y + 1

    compiled = compile_whole(roots)
    with warplog.capture("run.wlog"), torch.no_grad():
        for step, x in enumerate(batches(device, 4)):
            with warplog.scope("step", step):
                compiled(x)
    assert only_finding().scope == {"step": 4}


def test_a_compiled_region_is_an_operation(device, compile_whole):
    model = torch.nn.Linear(8, 8, device=device)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    compiled = compile_whole(lambda x: model(x.sqrt()).sum())  # inside
    with warplog.trace("run.wlog"):
        for x in batches(device, 4):
            optimizer.zero_grad()
            compiled(x).backward()
            optimizer.step()
    found = only_finding()
    assert (found.scope, found.outcome, found.origin) == ({"step": 4}, "weights", "operation")
    if found.op == "compiled region":
        assert found.line == line_of("inside")
        assert (-1, 1) in [(each["min"], each["max"]) for each in found.inputs]
    else:
        assert found.op == "aten::sqrt"


def test_eager_looks_inside(device):
    compiled = torch.compile(lambda x: x.sqrt().sum())  # inside
    with warplog.trace("run.wlog", eager=True):
        compiled(next(batches(device, 0)))
    found = only_finding()
    assert (found.op, found.line, found.element) == ("aten::sqrt", line_of("inside"), [1, 2])


def test_a_healthy_model_is_clean_and_one_graph(device):
    layer = torch.nn.TransformerEncoderLayer(8, 2, 16, dropout=0, device=device)
    optimizer = torch.optim.Adam(layer.parameters())
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    mask = torch.nn.Transformer.generate_square_subsequent_mask(4, device)
    with warplog.trace("run.wlog", stop=True):
        for x in batches(device, None, 3):
            compiled(x, mask).sum().backward()
            optimizer.step()
    assert_clean()
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"] == 1


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_whole_step_can_be_compiled(device):
    model = torch.nn.Linear(8, 8, device=device)
    optimizer = torch.optim.Adam(model.parameters())

    @torch.compile(backend="aot_eager")
    def step(x):
        optimizer.zero_grad()
        model(x.sqrt()).sum().backward()
        optimizer.step()

    with pytest.raises(warplog.NotFiniteError) as raised, warplog.trace("run.wlog", stop=True):
        for x in batches(device, 4):
            step(x)
    assert raised.value.finding.scope == {"step": 4}
    assert model.weight.isfinite().all()
