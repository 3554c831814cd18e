"""Compiles the shim against the PyTorch that is installed, once, and loads it."""

import functools
import hashlib
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from ..._compiling import include_dir, link_flags
from ..._native import Error

_SOURCES = Path(__file__).parent
_OLDEST = (2, 7)


def _torch_folder() -> Path:
    spec = importlib.util.find_spec("torch")
    if not spec or not spec.origin:
        raise Error("tracing needs PyTorch, which is not installed")
    return Path(spec.origin).parent


def _cached_path() -> Path:
    """Its name stands for all that the shim is made from."""
    torch = _torch_folder()
    digest = hashlib.sha256(repr((sys.version, torch, link_flags())).encode())
    headers = Path(include_dir()).glob("warplog/**/*.h")
    for path in sorted([torch / "version.py", *_SOURCES.glob("*.[ch]*"), *headers]):
        digest.update(path.read_bytes())
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(cache, "warplog", f"shim-{digest.hexdigest()[:20]}.so")


def _version() -> tuple[int, ...]:
    import torch

    return tuple(map(int, torch.__version__.split(".")[:2]))


def include_flags() -> list[str]:
    """Conda keeps PyTorch's headers with its environment's, which a venv may stand on."""
    inner = ("include", "include/torch/csrc/api/include")
    own = [sysconfig.get_path("include"), *(_torch_folder() / each for each in inner)]
    of_conda = [f"-idirafter{Path(sys.base_prefix, each)}" for each in inner]
    return [f"-I{include_dir()}", *(f"-isystem{folder}" for folder in own), *of_conda]


def cxx_flags() -> list[str]:
    import torch

    return [
        "-std=c++20" if _version() >= (2, 12) else "-std=c++17",
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch._C._GLIBCXX_USE_CXX11_ABI)}",
    ]


def _compiler() -> list[str]:
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    if not shutil.which(compiler[0]):
        raise Error(
            f"tracing needs a C++ compiler at its first use, and {compiler[0]} was not found. "
            "Install one, as by `apt install g++`, `dnf install gcc-c++` or "
            "`conda install cxx-compiler`, or name it in CXX."
        )
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        raise Error(
            "tracing needs Python's headers at its first use. Install them, as by "
            "`apt install python3-dev` or `dnf install python3-devel`."
        )
    return compiler


def _compile(path: Path) -> None:
    if _version() < _OLDEST:
        raise Error("tracing needs PyTorch {}.{} or later".format(*_OLDEST))
    compiler = [*_compiler(), "-O2", "-fPIC", "-fvisibility=hidden", "-DNDEBUG", *include_flags()]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=path.parent)
    except OSError as error:
        raise Error(
            f"cannot keep the tracer in {path.parent}: {error.strerror}; "
            "set XDG_CACHE_HOME to a folder that can be written"
        ) from None
    print("warplog: compiling the tracer for this PyTorch, once", file=sys.stderr, flush=True)
    torch = [f"-L{_torch_folder() / 'lib'}", "-lc10", "-ltorch_cpu", "-ltorch_python"]
    # Ranks may do this side by side, so the file appears only when it is whole.
    with scratch as folder:
        frames, made = os.path.join(folder, "frames.o"), os.path.join(folder, path.name)
        unit = [*cxx_flags(), str(_SOURCES / "module.cpp"), frames, *torch, *link_flags()]
        for words in (
            ["-x", "c", "-c", str(_SOURCES / "frames.c"), "-o", frames],
            ["-shared", "-s", *unit, "-o", made],
        ):
            run = subprocess.run([*compiler, *words], capture_output=True, errors="replace")
            if run.returncode:
                raise Error(f"{compiler[0]} could not compile the tracer:\n{run.stderr[-4000:]}")
        os.replace(made, path)


def prepare() -> Path:
    """It imports PyTorch only if it must compile."""
    path = _cached_path()
    if not path.exists():
        _compile(path)
    return path


@functools.cache
def load() -> Any:
    importlib.import_module("torch")  # for the libraries that the shim links
    spec = importlib.util.spec_from_file_location("warplog_shim", prepare())
    assert spec and spec.loader
    shim = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(shim)
    if shim.is_key_taken():
        raise Error(
            f"cannot trace: another library, or this PyTorch, uses the dispatch key {shim.KEY}"
        )
    return shim
