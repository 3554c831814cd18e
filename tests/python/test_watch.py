"""warplog.watch and warplog.operation on NumPy arrays."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
from layouts import LAYOUTS, assert_health, spoiled

import warplog


def watch_each(logdump, arrays):
    with warplog.capture("run.wlog"):
        for array in arrays:
            warplog.watch("x", array)
    watched = logdump.watched()
    assert len(watched) == len(arrays)
    return watched


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", ">f8"])
def test_every_layout_gives_the_health_of_the_flattened_array(logdump, dtype):
    whole = spoiled().astype(dtype)
    arrays = [layout(whole) for layout in LAYOUTS.values()]
    arrays += [whole[::-1], whole[1, 2, ::-1], numpy.broadcast_to(whole[1, 2], (4, 6))]
    arrays += [whole[1, 2, 3], numpy.asfortranarray(whole)]
    watched = watch_each(logdump, arrays + [numpy.array(array, order="C") for array in arrays])
    for array, seen, of_copy in zip(arrays, watched, watched[len(arrays) :], strict=False):
        assert_health(seen, array)
        assert seen["digest"] == of_copy["digest"]


def test_every_layout_is_watched_where_it_lies(logdump):
    arrays = [layout(spoiled()) for name, layout in LAYOUTS.items() if name != "empty"]
    arrays += [spoiled()[::-1], spoiled().astype(">f4").T, spoiled().view("complex128").T]
    spans = [(int(seen["address"], 16), seen["bytes"]) for seen in watch_each(logdump, arrays)]
    bounds = [numpy.lib.array_utils.byte_bounds(array) for array in arrays]
    assert spans == [(low, high - low) for low, high in bounds]


def test_more_than_eight_dimensions_are_folded(logdump):
    array = numpy.arange(1024.0).reshape([2] * 10).T
    (seen,) = watch_each(logdump, [array])
    assert_health(seen, array)
    assert seen["cols"] == 2


def test_a_member_of_a_packed_record_is_watched(logdump):
    records = numpy.zeros(6, [("flag", "u1"), ("x", "f8")])
    records["x"] = spoiled()[1, 2]
    arrays = [records["x"], records["x"][3:4]]
    for array, seen in zip(arrays, watch_each(logdump, arrays), strict=True):
        assert_health(seen, array)


def test_complex_numbers_are_pairs(logdump):
    array = numpy.array([[1 + 2j, 3j], [complex(5, numpy.nan), 7]], "complex64").T
    (seen,) = watch_each(logdump, [array])
    assert_health(seen, numpy.stack([array.real, array.imag], axis=-1))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int32", "uint32", "int64", "uint64"])
def test_integers_have_a_digest(logdump, dtype):
    arrays = [numpy.array(values, dtype) for values in ([1, 0, 1], [1, 0, 1], [1, 1, 0])]
    first, same, other = (seen["digest"] for seen in watch_each(logdump, arrays))
    assert first == same != other


@pytest.mark.parametrize(
    "thing",
    ["text", object(), numpy.array(["a"]), numpy.array([None]), numpy.ones(2, "longdouble")],
)
def test_what_cannot_be_searched_is_refused(thing):
    with warplog.capture("run.wlog"), pytest.raises(TypeError, match="watch"):
        warplog.watch("x", thing)


def test_check_names_the_array_the_element_and_the_line(logdump):
    with warplog.capture("run.wlog"):
        warplog.watch("input", numpy.ones(4))
        line = sys._getframe().f_lineno + 1
        warplog.watch("hidden", numpy.array([[1, 2], [numpy.nan, 4]]).T)
        warplog.watch("output", numpy.full(4, numpy.nan))
    (finding,) = logdump.json("check", "run.wlog", status=1)["findings"]
    assert (finding["operand"], finding["index"], finding["line"]) == ("hidden", 1, line)
    assert finding["file"].endswith("test_watch.py")


def test_without_a_log_nothing_is_read_or_copied():
    warplog.watch("vast", numpy.broadcast_to(numpy.ones(3), (1 << 50, 3)))


def test_threads_each_get_their_own_result(logdump):
    def work(number):
        for _ in range(50):
            warplog.watch(str(number), numpy.full(20000, float(number)))

    with warplog.capture("run.wlog"), ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    watched = logdump.watched()
    assert len(watched) == 200
    assert all(seen["min"] == seen["max"] == int(seen["name"]) for seen in watched)


def test_an_operation_has_roles_and_takes_lists(logdump):
    matrix, out = spoiled()[1], numpy.ones(5)
    weights = [numpy.full(3, float(i)) for i in range(200)]
    with warplog.capture("run.wlog"):
        line = sys._getframe().f_lineno + 1
        warplog.operation(
            "mix",
            inputs={"left": matrix[:, 3], "bias": None, "stale": matrix[2]},
            outputs={"right": matrix[:, 0], "out": out},
            elementwise=True,
        )
        warplog.operation("step", updated={"w": weights})
    mix, step = (record["fields"] for record in logdump.records("--event=op", "run.wlog"))
    assert (mix["op"], mix["line"], mix["flags"]) == ("mix", line, 1)
    operands = [mix["output"], *mix["inputs"], *mix["others"]]
    roles = [(each["name"], each["role"]) for each in operands]
    assert roles == [("right", 2), ("left", 1), ("out", 2), ("stale", 3)]
    assert_health(mix["inputs"][0], matrix[:, 3])
    assert mix["dimensions"][1] == {"extent": 5, "stride_bytes": 48}

    parts = [record["fields"] for record in logdump.records("--event=op.operands", "run.wlog")]
    operands = [step["output"], *step["others"], *(e for part in parts for e in part["others"])]
    assert [(e["name"], e["max"]) for e in operands] == [(f"w[{i}]", i) for i in range(200)]
    assert step["operand_count"] == 200


def test_an_operation_refuses_what_it_cannot_record():
    with warplog.capture("run.wlog"):
        with pytest.raises(TypeError, match="not str"):
            warplog.operation("f", inputs={"x": "text"})
        with pytest.raises(TypeError, match="a dict of names to arrays, not ndarray"):
            warplog.operation("f", inputs=numpy.ones(3))
        with pytest.raises(warplog.Error, match="f: x has 9 dimensions"):
            warplog.operation("f", inputs={"x": numpy.ones([1] * 9)})


def test_the_containers_are_not_loaded():
    with open("/proc/self/maps") as maps:
        loaded = maps.read()
    assert "libwarplog-health" in loaded
    assert "libwarplog-containers" not in loaded


def test_numbers_and_masks_are_operands():
    with warplog.capture("run.wlog"):
        inputs = {"mask": numpy.ones(2, bool), "rate": 0.5, "count": 3}
        warplog.operation("fill", inputs=inputs, outputs={"y": numpy.full(2, numpy.nan)})
        warplog.watch("loss", float("inf"))
    result = warplog.check("run.wlog")
    assert [(each.operand, each.origin) for each in result.findings] == [
        ("y", "operation"),
        ("loss", "outside"),
    ]
    assert result.findings[0].scope == {} and "Not examined" not in result.text


def test_two_captures_of_only_masked_arrays_agree():
    for path in "ab":
        with warplog.capture(path):
            warplog.watch("mask", numpy.array([0, -numpy.inf]))
    assert warplog.diff("a", "b")


def test_a_long_list_of_numbers_is_one_array(logdump):
    losses = [1 / step for step in range(1, 2**20 + 2)]  # more than an operation has operands
    losses[3], losses[70] = 2, numpy.float64("nan")
    seen, of_array = watch_each(logdump, [losses, numpy.array(losses)])
    assert_health(seen, numpy.array(losses))
    assert seen["digest"] == of_array["digest"]
    assert "NaN in x[70]" in warplog.check("run.wlog").text


def test_a_long_list_with_anything_else_is_taken_apart():
    with warplog.capture("run.wlog"):
        warplog.watch("x", [0.5] * 99 + [None, numpy.array([1, numpy.nan])])
    assert [each.operand for each in warplog.check("run.wlog").findings] == ["x[100]"]


def test_an_operation_checks_nothing_with_no_log_open():
    warplog.operation("step", inputs={"x": object()})
