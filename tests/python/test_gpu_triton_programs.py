"""Whole programs with Triton kernels: caches, torch.compile and tl.device_print."""

import struct
import subprocess
import sys
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("triton")
if not torch.cuda.is_available():
    pytest.skip("there is no GPU", allow_module_level=True)

from triton_kernels import line_of  # noqa: E402

PROGRAMS = str(Path(__file__).with_name("triton_programs.py"))
PRINTS = str(Path(__file__).with_name("triton_prints.py"))


@pytest.fixture(autouse=True)
def empty_caches(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton"))
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "inductor"))
    monkeypatch.setenv("TORCHINDUCTOR_COMPILE_THREADS", "1")


def python(*arguments, status=0):
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def assert_four_runs_are_logged(logdump):
    doubled = logdump.records("--event=doubled", "run.wlog")
    assert sorted((r["fields"]["i"], r["fields"]["y"]) for r in doubled) == [
        (i, 2 * (i + step)) for i in range(0, 512, 64) for step in range(4)
    ]
    watched = logdump.records("--event=y", "run.wlog")
    assert len(watched) == 8
    assert {(r["file"], r["line"], r["function"]) for r in doubled + watched} == {
        (PROGRAMS, line_of("doubled", PROGRAMS), "report"),
        (PROGRAMS, line_of("watched", PROGRAMS), "double"),
    }


def test_a_second_process_logs_from_tritons_cache(logdump):
    for compiled in "1", "0":
        assert python(PROGRAMS, "plain").stdout.split()[0] == compiled
        assert_four_runs_are_logged(logdump)


@pytest.mark.parametrize(
    ("function", "option"),
    [
        ("plain", "default"),
        ("plain", "graphs"),
        ("plain", "static,workers"),
        ("autotuned", "workers"),
        ("autotuned", "static,graphs"),
    ],
)
def test_torch_compile_with_cold_and_warm_caches(logdump, monkeypatch, function, option):
    if "workers" in option:
        monkeypatch.setenv("TORCHINDUCTOR_COMPILE_THREADS", "2")
    for graph_hits in "0", "1":
        result = python(PROGRAMS, function, option)
        assert result.stdout.split()[1] == graph_hits
        assert "mutated" not in result.stderr
        assert_four_runs_are_logged(logdump)


def test_a_kernel_that_cpp_would_load_is_refused():
    assert (
        "cannot log under Inductor's cpp_wrapper"
        in python(PROGRAMS, "plain", "cpp", status=1).stderr
    )


@pytest.mark.parametrize("how", ["eager", "compiled"])
def test_device_print_goes_to_the_log_and_only_under_warplog(logdump, how):
    assert "loaded" in python(PRINTS, how).stdout
    assert "loaded" not in python("-m", "warplog", "-o", "run.wlog", PRINTS, how).stdout
    loaded = logdump.records("--event=loaded", "run.wlog")
    assert {(r["file"], r["line"]) for r in loaded} == {(PRINTS, line_of("loaded", PRINTS))}
    tiles = [r["fields"] for r in loaded if "index" in r["fields"]]
    assert sorted(tiles, key=lambda each: each["i"]) == [
        {"i": i, "-x": -i, "index": [i % 8]} for i in range(16)
    ]
    scalars = [r["fields"]["tl.program_id(0)"] for r in loaded if "index" not in r["fields"]]
    assert sorted(scalars) == [0, 1]
    assert len(logdump.records("--event=here", "run.wlog")) == 2
    bits = sorted(r["fields"]["x"] for r in logdump.records("--event=bits", "run.wlog"))
    assert bits == list(struct.unpack("16I", struct.pack("16f", *range(16))))
    assert "loaded" in python(PRINTS, how).stdout


def test_what_a_kernel_logged_before_it_faulted_is_kept(logdump):
    assert "illegal memory access" in python(PROGRAMS, "faulty", status=1).stderr
    findings = logdump.json("check", "run.wlog", status=1)["findings"]
    assert findings[0]["record"]["fields"] == {"offset": 5 << 40, "index": [5]}
    assert findings[0]["line"] == line_of("stray", PROGRAMS)
    assert "crash" in [finding["kind"] for finding in findings]


def test_the_example_finds_its_bug(source):
    output = python(source / "examples/triton/softmax.py").stdout
    assert "not_finite" in output
    assert "softmax.py" in output
