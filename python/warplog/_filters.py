"""The files and filters that read, check, diff and last take."""

import glob
import operator
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypedDict

_Path = str | os.PathLike[str]
_Numbers = int | range | None
Paths = _Path | Iterable[_Path]
Globs = str | Iterable[str] | None

_LEVELS = ("trace", "debug", "info", "warn", "error")


class Filters(TypedDict, total=False):
    """logdump's filters, beside `event`."""

    level: str
    where: str | None
    block: _Numbers
    thread: _Numbers
    launch: _Numbers
    kernel: Globs
    function: Globs
    rank: _Numbers
    time_ns: range | None
    scope: Mapping[str, _Numbers] | None
    threads: int | None


def is_pipe(path: str | bytes) -> bool:
    """Whether it can be read only once. "-" stands for standard input."""
    return os.fsdecode(path) == "-" or Path(os.fsdecode(path)).is_fifo()


def find_files(paths: Paths) -> tuple[bytes, ...]:
    found: list[str] = []
    for each in [paths] if isinstance(paths, str | bytes | os.PathLike) else paths:
        path = os.fsdecode(each)
        matches = [path] if is_pipe(path) or os.path.exists(path) else sorted(glob.glob(path))
        if not matches:
            raise FileNotFoundError(f"no file is or matches {path!r}")
        found += matches
    if not found:
        raise ValueError("a log needs at least one file")
    real = (path if is_pipe(path) else os.path.realpath(path) for path in found)
    return tuple(dict.fromkeys(map(os.fsencode, real)))


def list_of(globs: Globs) -> str | None:
    if globs is None or isinstance(globs, str):
        return globs
    if not isinstance(globs, Iterable):
        raise TypeError(f"names come as a str or a list of them, such as '*', not {globs!r}")
    return ",".join(globs)


def _ends(name: str, numbers: _Numbers) -> tuple[int, int] | None:
    if not isinstance(numbers, range):
        return None if numbers is None else (operator.index(numbers),) * 2
    if numbers.step != 1:
        raise ValueError(f"{name}: {numbers} has a step other than 1")
    return numbers.start, numbers.stop - 1


def query_of(
    event: Globs,
    *,
    level: str = "trace",
    where: str | None = None,
    block: _Numbers = None,
    thread: _Numbers = None,
    launch: _Numbers = None,
    kernel: Globs = None,
    function: Globs = None,
    rank: _Numbers = None,
    time_ns: range | None = None,
    scope: Mapping[str, _Numbers] | None = None,
    threads: int | None = None,
) -> tuple[object, ...]:
    """The last arguments of _native.open_source."""
    if level not in _LEVELS:
        raise ValueError(f"level: {level!r} is none of {', '.join(_LEVELS)}")
    if threads is not None and not 1 <= threads <= 256:
        raise ValueError(f"threads: {threads} is outside 1-256")
    ranges = {"block": block, "thread": thread, "launch": launch, "rank": rank, "time_ns": time_ns}
    scopes = tuple((name, _ends(name, numbers)) for name, numbers in (scope or {}).items())
    ends = (_ends(name, numbers) for name, numbers in ranges.items())
    first = (list_of(event), _LEVELS.index(level), where)
    return (*first, *ends, scopes, threads or 0, list_of(kernel), list_of(function))
