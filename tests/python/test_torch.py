"""PyTorch tensors whose address is not what it seems, on the CPU and on any GPU."""

import math

import pytest

import warplog

torch = pytest.importorskip("torch")


@pytest.fixture
def mesh(device):
    from torch.distributed.tensor import init_device_mesh
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", rank=1, world_size=2, store=FakeStore())
    yield init_device_mesh(device, (2,))
    torch.distributed.destroy_process_group()


def test_a_dtensor_and_its_slices_give_the_local_shard(logdump, mesh):
    from torch.distributed.tensor import DTensor, Shard

    local = torch.arange(48.0, device=mesh.device_type).reshape(4, 12)
    local[2, 5] = math.nan
    whole = DTensor.from_local(local.requires_grad_(), mesh, [Shard(0)])
    with warplog.capture("run.wlog"):
        for part in (whole, *whole.chunk(3, dim=1)):
            warplog.watch("x", part)
    seen = [(x["rows"], x["cols"], x["first_bad"], x["max"]) for x in logdump.watched()]
    assert seen == [(4, 12, 29, 47), (4, 4, -1, 39), (4, 4, 9, 43), (4, 4, -1, 47)]


@pytest.mark.parametrize("bytes_left", [0, 4 * 2047])
@pytest.mark.parametrize("step", [1, 1023])
def test_freed_storage_is_not_read(logdump, device, bytes_left, step):
    flat = torch.ones(4096, device=device)
    part = flat[1024:2048:step]
    with warplog.capture("run.wlog"):
        flat.untyped_storage().resize_(4 * 2048)
        warplog.watch("held", part)
        flat.untyped_storage().resize_(bytes_left)
        warplog.watch("freed", part)
        with pytest.raises(ValueError, match="freed has no memory of its own"):
            warplog.operation("scale", inputs={"freed": part})
        warplog.watch("empty", flat[:0] if bytes_left else torch.ones(0, 3, device=device).T)
    types = {x["name"]: x["type"] for x in logdump.watched()}
    assert types == {"held": "f32", "freed": "raw", "empty": "f32"}
    assert warplog.check("run.wlog").coverage["of_unknown_type"] == 1


def spoiled(device):
    x = torch.arange(1.0, 13.0, device=device).reshape(3, 4)
    x[1, 2] = math.nan
    return x


def stand_ins(device):
    from torch._subclasses import FakeTensorMode

    with FakeTensorMode():
        fake = torch.ones(4, 4, device=device)[1:]
    return [fake, torch.ones(3, device="meta")]


def test_tensors_with_no_values_count_as_not_examined(device):
    with warplog.capture("run.wlog"):
        for tensor in stand_ins(device):
            warplog.watch("x", tensor)
    result = warplog.check("run.wlog")
    assert (result.ok, result.coverage["of_unknown_type"]) == (True, 2)


def two_tensors(x):
    from torch.testing._internal.two_tensor import TwoTensor

    return TwoTensor(torch.ones_like(x), x)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("convert", "name", "index"),
    [
        (lambda x: x.to_sparse(), "x.values", 6),
        (lambda x: x.to_sparse_csr(), "x.values", 6),
        (lambda x: x.to_sparse_csc(), "x.values", 7),
        (lambda x: torch.nested.nested_tensor([x[0, :1], x[1]]), "x.values", 3),
        (lambda x: torch.nested.nested_tensor([x[:1], x[1:]], layout=torch.jagged), "x.values", 6),
        (two_tensors, "x.b", 6),
        (lambda x: [None, x.nan_to_num(), (x,)], "x[2][0]", 6),
        (lambda x: {"text": "a", "size": 3, "in": {"a": x}, "cpu": torch.ones(2)}, "x.in.a", 6),
    ],
)
def test_what_holds_other_tensors_is_looked_into(device, convert, name, index):
    holder = convert(spoiled(device))
    warplog.watch("x", holder)
    with warplog.capture("run.wlog"):
        warplog.watch("x", holder)
    result = warplog.check("run.wlog")
    assert [(each.operand, each.index) for each in result.findings] == [(name, index)]
    assert result.coverage["of_unknown_type"] == 0


def watched_sum(x):
    warplog.watch("x", x)
    return x.sum()


@pytest.mark.parametrize(
    ("transformed", "rows", "index"),
    [
        (torch.vmap(watched_sum), 3, 6),
        (torch.vmap(watched_sum, in_dims=1), 4, 7),
        (torch.vmap(torch.vmap(watched_sum), in_dims=1), 4, 7),
        (torch.func.grad(watched_sum), 3, 6),
        (torch.vmap(torch.func.grad(watched_sum)), 3, 6),
        (torch.func.functionalize(watched_sum), 3, 6),
    ],
)
def test_a_transform_gives_the_whole_batch(logdump, device, transformed, rows, index):
    with warplog.capture("run.wlog"):
        transformed(spoiled(device))
    (seen,) = logdump.watched()
    assert (seen["rows"], seen["first_bad"], seen["max"]) == (rows, index, 12)


class OnlyDlpack:
    def __init__(self, tensor):
        self.tensor = tensor

    def __dlpack__(self, stream=None):
        return self.tensor.__dlpack__(stream=stream)

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()


class OnlyInterface:
    def __init__(self, tensor):
        self.tensor = tensor
        self.__cuda_array_interface__ = tensor.__cuda_array_interface__


@pytest.mark.parametrize("kind", [OnlyDlpack, OnlyInterface])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64, torch.complex64])
def test_arrays_of_other_libraries(logdump, device, kind, dtype):
    if kind is OnlyInterface and (device == "cpu" or dtype == torch.bfloat16):
        pytest.skip("__cuda_array_interface__ cannot describe it")
    x = spoiled(device).to(dtype)
    views = [x, x.T, x[1:, ::2], x[2, 3]]
    with warplog.capture("run.wlog"):
        for view in views:
            warplog.watch("own", view)
            warplog.watch("other", kind(view))
    seen = [(x["first_bad"], x["max"], x["digest"], x["address"]) for x in logdump.watched()]
    assert len(seen) == 2 * len(views) and seen[::2] == seen[1::2]


def test_jax(logdump):
    jax = pytest.importorskip("jax")
    x = jax.numpy.arange(12.0).reshape(3, 4).at[1, 2].set(math.nan)
    with warplog.capture("run.wlog"):
        for dtype in ("float32", "bfloat16", "float8_e5m2"):
            warplog.watch("x", x.astype(dtype))
        jax.jit(lambda y: warplog.watch("traced", y))(x)
    assert sorted(each["first_bad"] for each in logdump.watched()) == [-1, 6, 6, 6]
    assert warplog.check("run.wlog").coverage["of_unknown_type"] == 1


def test_with_no_log_nothing_raises(device):
    cycle = [spoiled(device)]
    cycle.append(cycle)
    for thing in (*stand_ins(device), object(), "text", None, cycle, OnlyDlpack(None), {1: {2}}):
        assert warplog.watch("x", thing) is None


def test_numbers_stand_beside_tensors(device):
    y = torch.full((3,), math.nan, device=device)
    with warplog.capture("run.wlog"):
        warplog.operation("scale", inputs={"rate": 0.5, "factor": math.nan}, outputs={"y": y})
    assert [finding.operand for finding in warplog.check("run.wlog").findings] == ["factor"]
