"""What `check` says of the operators that `trace` recorded."""

import itertools
import math
import re
import threading

import pytest
from training import EXAMPLE, assert_clean, findings, line_of, load_example, only_finding

import warplog

torch = pytest.importorskip("torch")
nn = torch.nn
train = load_example()
SMALL = train.Shape(layers=3)
BAD_STEP = 3


def run_example(device, dtype, bug=None, steps=6, shape=SMALL, **options):
    training = train.Training(shape, device, dtype, **options)
    for step in range(steps):
        if step == BAD_STEP:
            training.plant(bug)
        training.step()
    return training


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize(
    ("bug", "dtype", "operator", "phase", "module", "shape", "outcome"),
    [
        ("backward", "bfloat16", "div", "backward", "GPT", [4, 32], "weights"),
        ("backward", "float16", "div", "backward", "GPT", [4, 32], "skipped"),
        ("overflow", "float16", "bmm", "forward", "blocks.2.attention", [4, 4, 32, 32], "loss"),
        ("optimizer", "bfloat16", "addcdiv_|adamw_", "optimizer", "", [256, 64], "weights"),
        ("data", "bfloat16", "_to_copy", "forward", "prosody", [4, 32, 4], "weights"),
    ],
)
def test_each_bug_is_one_finding(
    device, fused, bug, dtype, operator, phase, module, shape, outcome
):
    with warplog.trace("run.wlog"):
        training = run_example(device, getattr(torch, dtype), bug, fused=fused)
    found = only_finding()
    assert re.search(f"({operator})$", found.op)
    assert (found.phase, found.shape, found.outcome) == (phase, shape, outcome)
    assert found.scope == {"step": BAD_STEP}
    if bug == "data" and device == "cuda":  # it is seen on its way to the GPU
        assert "from_numpy" in EXAMPLE.read_text().splitlines()[found.line - 1]
    else:
        assert (found.module, found.line) == (module, line_of(f"{bug}:", EXAMPLE))
    unused_row = min(set(range(256)) - set(training.text[:, :-1].flatten().tolist()))
    elements = {"backward": [2, 9], "data": [3, 17, 1], "optimizer": [unused_row, 0]}
    assert found.element == elements.get(bug, found.element)


@pytest.mark.parametrize("size", [4, 2048])  # large inputs are scanned only if the output is bad
def test_an_overflow_has_its_element_and_its_inputs_ranges(device, size):
    a = torch.zeros(2, 3, 8, size, dtype=torch.float16, device=device)
    b = torch.zeros(2, 3, size, 512, dtype=torch.float16, device=device)
    a[1, 2, 5, 0], a[0, 0, 0, 1], b[1, 2, 0, 7] = 300, -2, 400
    with warplog.trace("run.wlog"):
        a @ (b / 2)
        scores = a @ b  # product
        scores.softmax(-1)
    found = only_finding()
    assert (found.line, found.shape) == (line_of("product"), list(scores.shape))
    assert [found.element] == scores.isinf().nonzero().tolist()
    assert [(each["min"], each["max"]) for each in found.inputs] == [(-2, 300), (0, 400)]
    assert found.made_nan["op"] == "aten::_softmax"


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_healthy_run_is_clean_and_keeps_its_bits(device, dtype, fused):
    shape = train.Shape(layers=2, fused_attention=fused and device == "cpu")
    plain = run_example(device, dtype, shape=shape, fused=fused)
    with warplog.trace("run.wlog"):
        traced = run_example(device, dtype, shape=shape, fused=fused)
    assert assert_clean().coverage["of_unknown_type"] == 0
    for a, b in zip(plain.model.parameters(), traced.model.parameters(), strict=True):
        assert torch.equal(a, b)


@pytest.mark.parametrize("fused", [False, True])
def test_of_an_optimizers_lists_only_one_weights_tensors_are_inputs(device, fused):
    weights = [nn.Parameter(torch.full((2,), float(i), device=device)) for i in range(70)]
    optimizer = torch.optim.Adam(weights, 0.5, eps=0, fused=fused, foreach=not fused)
    with warplog.trace("run.wlog"):
        for i, weight in enumerate(weights):
            weight.grad = torch.tensor([1.0, i != 66], device=device)
        optimizer.step()
    found = only_finding()
    assert (found.operand, found.element) == ("param_groups[0][66]", [1])
    assert len(found.inputs) >= 3 and all(each["name"].endswith("[66]") for each in found.inputs)


@pytest.mark.parametrize("fused", [False, True])
def test_steps_that_a_scaler_skips_are_counted_and_no_finding(logdump, device, fused):
    training = train.Training(SMALL, device, torch.float16, fused)
    training.scaler = torch.amp.GradScaler(device, init_scale=2.0**26, growth_interval=2)
    scales = [2.0**26]
    with warplog.trace("run.wlog", stop=True):
        for _ in range(16):
            training.step()
            scales.append(training.scaler.get_scale())
    skipped = sum(after < before for before, after in itertools.pairwise(scales))
    assert assert_clean().coverage["skipped_steps"] == skipped > 4
    losses = logdump.records("--event=op", '--where=op == "backward"', "run.wlog")
    assert [each["scope"]["step"] for each in losses] == list(range(16))


def test_a_scaler_that_never_recovers_is_a_finding(device):
    weight = nn.Parameter(torch.ones(4, device=device))
    optimizer, scaler = torch.optim.SGD([weight], 0), torch.amp.GradScaler(device, 4.0)
    with warplog.trace("run.wlog"):
        for step in range(9):
            optimizer.zero_grad()
            root = (weight.half() - int(step > 1)).sqrt()  # root
            scaler.scale(root.float().sum()).backward()
            scaler.step(optimizer)
            scaler.update()
    found = only_finding()
    assert (found.line, found.outcome, found.scope) == (line_of("root"), "skipped", {"step": 2})


def test_memory_that_was_never_written_is_no_finding(device):
    with warplog.trace("run.wlog"):
        torch.use_deterministic_algorithms(True)  # which fills new memory with NaNs
        try:
            cache, unused = (torch.empty(4, 8, device=device) for _ in range(2))
        finally:
            torch.use_deterministic_algorithms(False)
        for row in range(3):
            cache[row] = row
            cache[: row + 1].sum()
        torch.addmm(unused[:, :4], cache[:1].expand(4, 8), cache[:1].T.expand(8, 4), beta=0)
        torch.zeros_like(unused)
    assert cache.isnan().any()
    assert_clean()


def test_masks_are_no_finding_until_a_row_has_nothing_else(device):
    scores = torch.randn(3, 4, device=device, requires_grad=True)
    kept = torch.tensor([[1, 0, 1, 1], [1, 0, 0, 0], [0, 0, 0, 0]], device=device).bool()
    with warplog.trace("run.wlog"):
        for rows in (2, 2):
            scores[:rows].masked_fill(~kept[:rows], -math.inf).softmax(-1)[0, 0].backward()
            (scores[:rows] + kept[:rows].float().log()).logsumexp(-1).sum().backward()
    assert_clean()
    with warplog.trace("run.wlog"):
        for rows in (2, 3):
            masked = scores[:rows].masked_fill(~kept[:rows], -math.inf)
            masked.softmax(-1).sum().backward()  # softmax
    found = only_finding()
    assert (found.line, found.element, found.outcome) == (line_of("softmax"), [2, 0], "loss")


def test_what_did_harm_comes_before_what_vanished(device):
    x = torch.tensor([1.0, -1.0], device=device)
    weight = nn.Parameter(torch.ones(2, device=device))
    with warplog.trace("run.wlog"):
        roots = x.sqrt()  # harmless
        roots.nan_to_num()  # gone
        (weight * x.log()).sum().backward()  # harmful
    first, second = findings()
    assert (first.line, first.outcome) == (line_of("harmful"), "loss")
    assert (second.line, second.outcome) == (line_of("harmless"), "vanished")
    assert second.vanished["line"] == line_of("gone")
    assert [each.line for each in findings(allow_nan="sqrt")] == [first.line]


class Root(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(root := x.sqrt())
        return root

    @staticmethod
    def backward(context, gradient):
        return gradient / (2 * context.saved_tensors[0])


@torch.library.custom_op("tests::inverse", mutates_args=())
def inverse(x: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(x.cpu().numpy()).reciprocal().to(x.device)


def test_a_custom_function_is_blamed_at_its_call(device):
    x = torch.tensor([1.0, 0.0], device=device, requires_grad=True)
    with warplog.trace("run.wlog"):
        y = Root.apply(x)  # call
        y.sum().backward()
    found = only_finding()
    assert (found.line, found.phase, found.node) == (line_of("call"), "backward", "RootBackward")
    assert "test_torch_findings.py:" in found.within


def test_a_custom_operator_is_one_operation(device):
    with warplog.trace("run.wlog"):
        inverse(torch.arange(3.0, device=device))  # call
    found = only_finding()
    assert (found.op, found.line, found.origin) == ("tests::inverse", line_of("call"), "operation")


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing(device, reentrant):
    from torch.utils.checkpoint import checkpoint

    class Length(nn.Module):
        def forward(self, x):
            return x.square().sum(-1).sqrt()  # root

    model = nn.Sequential(nn.Linear(4, 4, bias=False), Length()).to(device)
    x = torch.ones(3, 4, device=device)
    x[1] = 0
    with warplog.trace("run.wlog"):
        checkpoint(model, x.requires_grad_(), use_reentrant=reentrant).sum().backward()
    found = only_finding()
    assert (found.line, found.module, found.phase) == (line_of("root"), "1", "backward")


def test_a_second_derivative_and_a_transform(device):
    x = torch.tensor([[1.0, 0.0]], device=device, requires_grad=True)
    with warplog.trace("run.wlog"):
        y = x.pow(1.5)  # power
        (slope,) = torch.autograd.grad(y.sum(), x, create_graph=True)
        slope.sum().backward()
    assert (only_finding().line, only_finding().phase) == (line_of("power"), "backward")
    with warplog.trace("run.wlog"):
        torch.vmap(torch.func.grad(lambda row: row.sqrt().sum()))(x.detach())  # root
    assert (only_finding().line, only_finding().element) == (line_of("root"), [0, 1])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_other_kinds_of_tensors_pass_through(device):
    x = torch.randn(6, 4, device=device)

    def work():
        table = nn.Embedding(6, 4, sparse=True, _weight=x.clone())
        table(torch.tensor([1, 3], device=device)).sum().backward()
        jagged = torch.nested.nested_tensor([x[:2], x[2:]], layout=torch.jagged)
        with torch.inference_mode():
            inferred = torch.fft.fft(x).conj().abs()
        return [
            table.weight.grad.to_dense(),
            x.to_sparse_csr() @ x.T,
            jagged.sin().values(),
            torch.nested.nested_tensor([x[0], x[1, :2]]).relu().values(),
            x.to(torch.float8_e4m3fn).float(),
            x.reshape([1] * 9 + [6, 4]).mT.exp(),
            torch.tensor(torch.ones(2, 3, device="meta").sum(0).shape),
            torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)),
            inferred,
        ]

    with warplog.trace("run.wlog"):
        traced = work()
    assert_clean()
    assert all(map(torch.equal, work(), traced))


def test_models_get_names_of_their_own(logdump, device):
    class Outer(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = nn.Sequential(nn.Linear(2, 2))

        def predict(self, x):
            return nn.Tanh()(self.inner(x))

    student, teacher, x = Outer().to(device), Outer().to(device), torch.ones(1, 2, device=device)
    with warplog.trace("run.wlog"):
        nn.MSELoss(reduction="none")(student.predict(x), teacher.predict(x))
    modules = [each["fields"]["module"] for each in logdump.records("--event=op", "run.wlog")]
    assert modules == ["inner.0", "Tanh", "Outer#2.inner.0", "Outer#2.Tanh", "MSELoss"]


def test_threads_that_start_in_the_block_are_recorded(device):
    x = -torch.ones(2, device=device)
    with warplog.trace("run.wlog"):
        thread = threading.Thread(target=lambda: x.sqrt())  # root
        thread.start()
        thread.join()
    x.log()
    assert (only_finding().line, only_finding().scope) == (line_of("root"), {"step": 0})


def test_a_collective_is_recorded_before_another_rank_can_have_its_values(logdump, device):
    def send(x):
        warplog.watch("received", x)
        return x.clone()

    library = torch.library.Library("symm_mem", "FRAGMENT")
    library.impl(library.define("test_send(Tensor x) -> Tensor"), send, "CompositeExplicitAutograd")
    x = torch.ones(2, device=device)
    with warplog.trace("run.wlog"):
        torch.ops.symm_mem.test_send(x)
    assert [each["name"] for each in logdump.watched()] == ["x", "received", "result"]


def test_scopes_of_the_program_nest_with_the_step(device):
    weight = nn.Parameter(torch.ones(2, device=device))
    optimizer = torch.optim.SGD([weight], 0.01)
    with warplog.capture("run.wlog"), warplog.trace():
        for epoch in range(2):
            with warplog.scope("epoch", epoch):
                for _ in range(2):
                    weight.sum().backward()
                    optimizer.step()
                if epoch == 1:
                    (-weight).sqrt()
        with warplog.scope("step", 9000):
            (-weight).log()
        (-weight).rsqrt()
    scopes = [{"epoch": 1, "step": 4}, {"step": 9000}, {"step": 4}]
    assert [each.scope for each in findings()] == scopes


def test_ranks_that_no_launcher_told_of_are_a_gap():
    from torch.testing._internal.distributed.fake_pg import FakeStore

    optimizer = torch.optim.SGD([nn.Parameter(torch.ones(1))], 0.1)
    torch.distributed.init_process_group("fake", rank=0, world_size=2, store=FakeStore())
    try:
        with warplog.trace("run.wlog"):
            optimizer.step()
    finally:
        torch.distributed.destroy_process_group()
    assert "the other ranks" in warplog.check("run.wlog").gaps[0]


def test_a_window_of_steps(logdump, device):
    with warplog.trace("run.wlog", steps="2-3"):
        run_example(device, torch.bfloat16)
    assert {each["scope"]["step"] for each in logdump.records("--event=op", "run.wlog")} == {2, 3}
    passed = logdump.records("--event=step.passed", "run.wlog")
    assert [each["fields"]["step"] for each in passed] == [0, 1, 4, 5]
    assert assert_clean().taken_with == {"steps": "2-3"}
    with warplog.trace("run.wlog", steps=range(9, 11)):
        run_example(device, torch.bfloat16)
    assert "ended in step 6, before the steps 9-10" in warplog.check("run.wlog").gaps[0]


@pytest.mark.parametrize("steps", ["a", "5-2", -1, range(0, 9, 2), "", 1.5])
def test_what_is_no_window_is_refused(steps):
    with pytest.raises(ValueError, match="is not a window"), warplog.trace(steps=steps):
        pass


def test_diff_names_the_first_operator_and_module(device):
    for path, gain in ("a.wlog", 1), ("b.wlog", 1), ("c.wlog", 1.5):
        training = train.Training(SMALL, device, torch.bfloat16)
        with warplog.trace(path):
            for step in range(3):
                training.model.blocks[1].attention.gain = gain if step == 2 else 1
                training.step()
    assert warplog.diff("a.wlog", "b.wlog")
    first = warplog.diff("a.wlog", "c.wlog").findings[0]
    assert (first.op, first.module, first.scope) == ("aten::mul", "blocks.1.attention", {"step": 2})
    assert first.line == line_of("overflow:", EXAMPLE)


def test_the_report_has_ranges_by_module(logdump, device):
    model = nn.Sequential()
    model.add_module("<b>", nn.Linear(1, 1, bias=False, device=device))
    nn.init.ones_(model[0].weight)
    optimizer = torch.optim.SGD(model.parameters(), 0)
    with warplog.trace("run.wlog", steps="5-"):
        for step in range(12):
            model(torch.full((1, 1), 10.0 * step, device=device)).sum().backward()
            optimizer.step()
    page = logdump.run("report", "run.wlog").stdout
    charts = page.split("<h3>&#60;b&#62;</h3>")[1].split("</div>")[0].split("<figure>")[1:]
    words = [re.findall(">([^<]+)<", each) for each in charts]
    assert words[0] == ["forward", "110", "50", "5", "steps", "11"]
    assert [each[0] for each in words] == ["forward", "backward", "weights"]
