"""PyTorch tensors, streams, graphs and extensions on a GPU."""

import subprocess
import sys

import pytest
from layouts import LAYOUTS, assert_health, spoiled

import warplog

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("there is no GPU", allow_module_level=True)

SECOND = 2_000_000_000  # about, in the GPU's cycles


@pytest.mark.parametrize("device", ["cuda", "cpu"])
def test_every_layout_and_type(logdump, device):
    types = [torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.float8_e5m2]
    wholes = [torch.tensor(spoiled(), device=device).to(dtype) for dtype in types]
    tensors = [layout(whole) for whole in wholes for layout in LAYOUTS.values()]
    tensors += [torch.nn.Parameter(wholes[2]), wholes[2][1, 2].expand(4, 6)]
    tensors += [wholes[0][None].contiguous(memory_format=torch.channels_last)]
    pairs = torch.complex(wholes[2], wholes[2].flip(0)).conj()
    tensors += [pairs.imag[0, 1]]
    with warplog.capture("run.wlog"):
        for tensor in [*tensors, pairs]:
            warplog.watch("x", tensor)
    tensors += [torch.view_as_real(pairs.resolve_conj())]
    for tensor, seen in zip(tensors, logdump.watched(), strict=True):
        assert_health(seen, tensor.detach().double().cpu().resolve_neg().numpy())


def test_it_follows_the_current_stream_and_does_not_wait(logdump):
    x = torch.zeros(1000, device="cuda").fill_(1)
    side = torch.cuda.Stream()
    with warplog.capture("run.wlog"), torch.cuda.stream(side):
        torch.cuda.synchronize()
        warplog.watch("before", x)
        torch.cuda._sleep(SECOND // 2)
        x.fill_(2)
        warplog.watch("after", x)
        assert not side.query()
    assert [seen["max"] for seen in logdump.watched()] == [1, 2]


def test_a_graph_captured_before_the_log_tells_its_replays_apart(logdump):
    x = torch.full((8, 8), 36.0, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph), warplog.scope("replay", 0):
        warplog.watch("ratio", (x / x).T)
        x -= 1
    with warplog.capture("run.wlog"):
        for _ in range(40):
            graph.replay()
    assert len(logdump.watched()) == 40
    (finding,) = logdump.json("check", "run.wlog", status=1)["findings"]
    assert (finding["operand"], finding["replay"]) == ("ratio", 37)
    assert finding["scope"] == {"replay": 36}


def test_graphs_captured_on_one_stream_may_run_side_by_side(logdump):
    tensors = [torch.full((1 << 18,), float(i), device="cuda") for i in range(2)]
    graphs = [torch.cuda.CUDAGraph() for _ in tensors]
    streams = [torch.cuda.Stream() for _ in tensors]
    with warplog.capture("run.wlog"):
        for i, graph in enumerate(graphs):
            with torch.cuda.graph(graph):
                for _ in range(20):
                    warplog.watch(str(i), tensors[i])
        for graph, stream in [*zip(graphs, streams, strict=True)] * 10:
            with torch.cuda.stream(stream):
                graph.replay()
    watched = logdump.watched()
    assert len(watched) == 400
    assert all(seen["min"] == seen["max"] == int(seen["name"]) for seen in watched)


def test_an_operation_reads_strided_tensors_in_place_and_on_one_device(logdump):
    fused = torch.tensor(spoiled(), device="cuda", dtype=torch.bfloat16)
    q, k, y = fused[:, :, 0:2].transpose(0, 1), fused[:, :, 2:4], fused[:, :, 4:6]
    grads = [torch.full((7, 3), float(i), device="cuda") for i in range(1000)]
    with warplog.capture("run.wlog"):
        allocations = torch.cuda.memory_stats()["allocation.all.allocated"]
        warplog.operation("attention", inputs={"q": q, "k": k}, outputs={"y": y})
        warplog.operation("clip", updated={"grads": grads})
        assert torch.cuda.memory_stats()["allocation.all.allocated"] == allocations
        with pytest.raises(ValueError, match="step is not on the device"):
            warplog.operation("adam", inputs={"step": torch.ones(1)}, outputs={"y": y})
    attention, clip = (record["fields"] for record in logdump.records("--event=op", "run.wlog"))
    for tensor, seen in zip((y, q, k), (attention["output"], *attention["inputs"]), strict=True):
        assert_health(seen, tensor.double().cpu().numpy())
        assert int(seen["address"], 16) == tensor.data_ptr()
    parts = [record["fields"] for record in logdump.records("--event=op.operands", "run.wlog")]
    seen = [clip["output"], *clip["others"], *(each for part in parts for each in part["others"])]
    assert sorted(each["max"] for each in seen) == list(range(1000))


def test_the_extension_logs_half_and_bfloat16(logdump, source, monkeypatch, tmp_path):
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path))
    subprocess.run([sys.executable, source / "examples/torch/extension.py"], check=True)
    squares = [
        record["fields"]["after"] for record in logdump.records("--event=square", "run.wlog")
    ]
    assert squares == [2.25, 4, "inf", 2.25, 4, pytest.approx(102400, rel=2**-8)]
    assert [seen["inf_count"] for seen in logdump.watched()] == [1, 0]
    assert "bfloat16" in logdump.run("info", "--json", "run.wlog").stdout
