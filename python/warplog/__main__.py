"""python -m warplog: runs a script with PyTorch's operators recorded, and checks its log.

The process becomes `logdump run`, which starts the same command again. That one runs the script.
"""

import argparse
import contextlib
import importlib.machinery
import importlib.util
import os
import pkgutil
import runpy
import sys
import threading
from types import ModuleType, TracebackType

from . import _native, _session, _tools, _tracing, _triton_print
from ._compiling import PREFIX
from ._imports import after_import
from ._torch import shim

_IS_RUN = "WARPLOG_RUNS_SCRIPT"  # holds the pid of `logdump run`
_RUN_FLAGS = ("live", "json")
_RUN_OPTIONS = {
    "keep": "SIZE",
    "hang-after": "TIME",
    "repeat": "N",
    "allow-inf": "GLOB",
    "allow-nan": "GLOB",
    "stop-on": "WHAT",
    "filter": "FILTER",
    "blocks": "RANGE",
    "limit": "N",
    "when-full": "HOW",
    "ring": "KIND",
    "ring-size": "SIZE",
}


def _window(text: str) -> range:
    try:
        return _tracing.parse_steps(text)
    except ValueError as cause:
        raise argparse.ArgumentTypeError(str(cause).removeprefix("steps: ")) from None


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m warplog",
        usage="%(prog)s [options] (script.py | -m module) [arguments]",
        description="Runs a script with every PyTorch operator recorded, and names the one that "
        "made a NaN or an infinity. The exit status is the script's if that failed, and otherwise "
        "that of `logdump check`.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("-o", "--output", metavar="FILE", help="the log; by default it gets a new name")
    add("--stop", action="store_true", help="raise an exception before the weights are harmed")
    add("--eager", action="store_true", help="turn torch.compile off, to see each operator")
    add("--steps", type=_window, metavar="RANGE", help="record only these steps, such as 9000-")
    add("-m", dest="module", nargs=argparse.REMAINDER, help="run a module, as `python -m` does")
    add("script", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    add = parser.add_argument_group("as in `logdump run --help`").add_argument
    for name, value in _RUN_OPTIONS.items():
        add(f"--{name}", dest=name, metavar=value, action="append", default=[])
    for name in _RUN_FLAGS:
        add(f"--{name}", action="store_true")
    given = parser.parse_args()
    script = given.script[1:] if given.script[:1] == ["--"] else given.script
    given.command = script if given.module is None else given.module + given.script
    if not given.command:
        parser.error("name a script, or a module after -m")
    if given.module is None and not os.path.exists(script[0]):
        parser.error(f"{script[0]!r} does not exist")
    return given


def _become_run(given: argparse.Namespace) -> None:
    # The compiler is silent for long, and its failure is no finding of the script's.
    if importlib.util.find_spec("torch"):
        shim.prepare()
    words = [f"--{name}={value}" for name in _RUN_OPTIONS for value in vars(given)[name]]
    words += [f"--{name}" for name in _RUN_FLAGS if vars(given)[name]]
    words += [f"--output={given.output}"] if given.output else []
    os.environ[_IS_RUN] = str(os.getpid())
    _tools.become("logdump", ["run", *words, "--", sys.executable, *sys.orig_argv[1:]])


def _run_as_main(is_module: bool) -> None:
    """runpy's public functions take `__main__` away again, which threads may still need."""
    sys.modules["warplog.__main__"] = sys.modules["__main__"]
    main = sys.modules["__main__"] = ModuleType("__main__")
    run_module = vars(runpy)["_run_module_as_main"]
    path = os.path.abspath(sys.argv[0])
    if is_module:
        run_module(sys.argv[0])
    elif pkgutil.get_importer(path):  # a folder or a zip file
        sys.path[: not sys.flags.safe_path] = [path]
        run_module("__main__", alter_argv=False)
    else:
        if not sys.flags.safe_path:
            sys.path[0] = os.path.dirname(os.path.realpath(path))
        loader = importlib.machinery.SourceFileLoader("__main__", path)
        vars(main).update(__file__=path, __loader__=loader, __builtins__=sys.modules["builtins"])
        exec(loader.source_to_code(loader.get_data(path), path), vars(main))


def _run_script(given: argparse.Namespace) -> None:
    sys.argv = given.command
    try:
        _run_as_main(given.module is not None)
    except SystemExit as exit:
        if exit.code:
            raise
    # As Python does next, so that the records of other threads are in the log.
    vars(threading)["_shutdown"]()


def _print_as_python(
    kind: type[BaseException], cause: BaseException, at: TracebackType | None
) -> None:
    """The traceback starts in the script."""
    script = at
    while script and script.tb_frame.f_code.co_filename.startswith((PREFIX + os.sep, "<frozen ")):
        script = script.tb_next
    sys.__excepthook__(kind, cause.with_traceback(script), script)


def _run(given: argparse.Namespace) -> None:
    settings = _tracing.Settings(given.stop, given.steps or _tracing.parse_steps(None), given.eager)
    sys.excepthook = _print_as_python
    _triton_print.redirect()
    with _session.capture(ring=_session.default_ring()), contextlib.ExitStack() as stack:
        _session.is_standing = True
        after_import("torch", lambda _: stack.enter_context(_tracing.tracing(settings)))
        _run_script(given)


def main() -> None:
    given = _parse()
    if os.environ.pop(_IS_RUN, None) == str(os.getppid()):
        _run(given)
        return
    try:
        _become_run(given)
    except _native.Error as cause:
        print(f"warplog: {cause}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
