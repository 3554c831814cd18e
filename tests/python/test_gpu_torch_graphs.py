"""The PyTorch tracer on what only a GPU has: graphs, streams, and work that is not waited for."""

import pytest
from training import assert_clean, line_of, only_finding

import warplog

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("there is no GPU", allow_module_level=True)

SECOND = 2_000_000_000  # about, in the GPU's cycles


class Captured:
    def __init__(self):
        self.model = torch.nn.Linear(8, 8, device="cuda")
        self.optimizer = torch.optim.Adam(self.model.parameters(), capturable=True)
        self.x = torch.ones(4, 8, device="cuda")

    def step(self):
        self.optimizer.zero_grad()
        self.model(self.x.sqrt()).sum().backward()  # root
        self.optimizer.step()

    def capture(self):
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            self.step()
        torch.cuda.current_stream().wait_stream(side)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.step()

    def replay(self, bad_step):
        for step in range(1, 7):
            self.x[1, 2] = -1 if step == bad_step else 1
            self.graph.replay()


def test_each_replay_of_a_captured_step_is_recorded():
    training = Captured()
    with warplog.trace("run.wlog"):
        training.capture()
        training.replay(bad_step=4)
    found = only_finding()
    assert (found.line, found.scope) == (line_of("root", __file__), {"step": 4})
    assert (found.element, found.outcome) == ([1, 2], "weights")


def test_a_stop_comes_just_after_the_replay():
    training = Captured()
    with pytest.raises(warplog.NotFiniteError) as raised, warplog.trace("run.wlog", stop=True):
        training.capture()
        training.replay(bad_step=4)
    assert (raised.value.finding.op, raised.value.finding.scope) == ("aten::sqrt", {"step": 4})


def test_a_graph_from_before_the_block_is_not_examined():
    training = Captured()
    training.capture()
    with warplog.trace("run.wlog"):
        training.replay(bad_step=None)
    assert assert_clean().coverage["of_unknown_type"] == 6


def test_a_step_does_not_wait_for_the_device():
    training = Captured()
    with warplog.trace("run.wlog"):
        for _ in range(2):  # kernels are loaded, which waits
            training.step()
        torch.cuda._sleep(SECOND)
        training.step()
        assert not torch.cuda.current_stream().query()
    assert_clean()


def test_a_nan_is_followed_across_streams_and_devices():
    weight = torch.nn.Parameter(torch.ones(1 << 22, device="cuda"))
    side = torch.cuda.Stream()
    with warplog.trace("run.wlog"):
        batch = (-torch.ones(1 << 22)).sqrt()  # born
        with torch.cuda.stream(side):
            moved = batch.pin_memory().to("cuda", non_blocking=True)
        torch.cuda.current_stream().wait_stream(side)
        loss = (weight * moved).sum()
        loss.backward()
        (loss.detach().cpu() + 1) * loss.item()
    found = only_finding()
    assert (found.line, found.outcome, found.scope) == (line_of("born"), "loss", {"step": 0})
