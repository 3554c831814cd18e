"""pip builds a wheel from a git URL, with no CUDA or optimisation so as to be quick."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy
import pytest

SOURCE = Path(__file__).resolve().parents[2]
USER_FILES = SOURCE / "tests/install/user"


def run(*command, status=0, **variables):
    environment = {"PATH": os.environ["PATH"], **variables}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run("sh", USER_FILES / "publish.sh", SOURCE, folder / "origin")
    run(
        *(sys.executable, "-m", "pip", "wheel", "--no-index", "--no-build-isolation"),
        *("--no-cache-dir", f"--wheel-dir={folder}", f"git+file://{folder}/origin"),
        CMAKE_ARGS="-DWARPLOG_CUDA=OFF",
        SKBUILD_CMAKE_BUILD_TYPE="None",
    )
    return next(folder.glob("warplog-*-cp311-abi3-*.whl"))


@pytest.fixture(scope="module")
def scripts(wheel):
    """The bin folder of a new environment, with a space in its path, that has the wheel."""
    environment = wheel.parent / "new env"
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    python = environment / "bin/python"
    run(sys.executable, "-m", "pip", f"--python={python}", "install", "--no-index", wheel)
    return python.parent


def ask(scripts, expression):
    script = f"import json, warplog; print(json.dumps({expression}))"
    return json.loads(run(scripts / "python", "-c", script))


def test_the_wheel_holds_each_library_once(wheel):
    with zipfile.ZipFile(wheel) as files:
        programs = [name for name in files.namelist() if files.read(name).startswith(b"\x7fELF")]
        assert {"warplog/py.typed", "warplog/triton/_ptx.py"} <= set(files.namelist())
    assert sorted(programs) == [
        "warplog/_native.abi3.so",
        "warplog/bin/logdump",
        "warplog/bin/warplog-sparse",
        "warplog/lib/libwarplog-containers.so.1",
        "warplog/lib/libwarplog-health.so.1",
        "warplog/lib/libwarplog.so.1",
    ]


def test_it_captures_with_nothing_on_path_and_logdump_checks(scripts):
    script = """import numpy, warplog
with warplog.capture("run.wlog"):
    warplog.watch("prices", numpy.array([1, numpy.nan]))"""
    beside_numpy = str(Path(numpy.__file__).parents[1])
    run(scripts / "python", "-c", script, PATH="/none", PYTHONPATH=beside_numpy)
    assert "prices[1]" in run(scripts / "logdump", "check", "run.wlog", status=1)
    assert "solve" in run(scripts / "warplog-sparse", "--help")


def test_a_library_built_with_its_flags_shares_the_log(scripts):
    Path("solver.c").write_text("""#include <warplog/warplog.h>
void solve(int answer) { WARPLOG_INFO("solved", answer); }""")
    include, link = ask(scripts, "[warplog.include_dir(), warplog.link_flags()]")
    run("cc", "-shared", "-fPIC", "solver.c", "-o", "solver.so", f"-I{include}", *link)
    script = """import ctypes
solver = ctypes.CDLL("./solver.so")
import warplog
with warplog.capture("run.wlog"):
    solver.solve(42)"""
    run(scripts / "python", "-c", script)
    assert "answer=42" in run(scripts / "logdump", "run.wlog")


def test_cmake_finds_the_package_in_it(scripts):
    folder = ask(scripts, "warplog.cmake_dir()")
    run("cmake", "-S", USER_FILES, "-B", "build", "-DLANGUAGE=C", f"-Dwarplog_DIR={folder}")
    run("cmake", "--build", "build")
    run("build/watch", WARPLOG_OUT="run.wlog")
    assert "prices" in run(scripts / "logdump", "check", "run.wlog", status=1)
