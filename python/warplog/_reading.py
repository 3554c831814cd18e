"""warplog.read: a log's records as an Arrow stream, and what the log says it lacks."""

import fnmatch
import glob
import operator
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from . import _native

_Path = str | os.PathLike[str]
_Numbers = int | range | None

_LEVELS = ("trace", "debug", "info", "warn", "error")
_LISTED = 12


class IncompleteLogError(_native.Error):
    """Records were lost, something could not log, or a file is cut short or damaged."""


class IncompleteLogWarning(UserWarning):
    """The log is still being written, or left records out as its settings asked."""


class File(NamedTuple):
    """What one file of a log says of itself."""

    path: str
    log_id: int
    rank: int
    opened_unix_ns: int
    state: str  # closed, live, crashed, truncated or damaged
    ending: str
    records: int
    lost: int
    suppressed: int
    let_go: int
    unfinished_bytes: int
    damaged_bytes: int
    notes: dict[str, str]
    gaps: list[str]


def _file_of(notes: list[tuple[str, str, str]], members: tuple[Any, ...]) -> File:
    values = {name: text for kind, name, text in notes if kind == "value"}
    file = File._make((*members, values, []))
    gaps = [
        (file.lost, f"{file.lost} records lost to a full ring"),
        (file.unfinished_bytes, f"{file.unfinished_bytes} bytes of records left unfinished"),
        (file.damaged_bytes or file.state == "damaged", "damaged"),
        (file.state == "truncated", "truncated, so its end is missing"),
        *((kind == "dropped_notes", "scopes or notes lost to a full ring") for kind, _, _ in notes),
        *((kind == "not_logged", f"not logged: {text!r}") for kind, _, text in notes),
        *((kind == "stopped", f"stopped early: {text!r}") for kind, _, text in notes),
        (file.suppressed, f"{file.suppressed} records suppressed by a limit"),
        (file.let_go, f"{file.let_go} older records let go by WARPLOG_KEEP"),
        (file.state == "live", "still being written"),
    ]
    file.gaps.extend(text for found, text in gaps if found)
    return file


def _some(items: Iterable[str], separator: str) -> str:
    every = list(items)
    rest = [f"and {len(every) - _LISTED} more"] if len(every) > _LISTED else []
    return separator.join(every[:_LISTED] + rest)


class Records:
    """The records that `read` chose. Each use streams them anew, and it can be pickled.

    pyarrow.table, polars.DataFrame, pandas.DataFrame.from_arrow and DuckDB's FROM take it as it
    is. Iterating gives pyarrow record batches.
    """

    files: list[File]
    events: dict[str, int]  # the records of each event in the whole log, before any filter

    def __init__(self, paths: tuple[bytes, ...], query: tuple[object, ...], partial: bool) -> None:
        self._paths, self._query, self._partial = paths, query, partial
        self.files = []

    @property
    def gaps(self) -> list[str]:
        """Why records may be missing; empty if none are."""
        return [f"{file.path}: {gap}" for file in self.files for gap in file.gaps]

    def _open(self) -> object:
        # Damage that is known beforehand does not fail the stream.
        reader = _native.open_reader(self._paths, self._partial)
        whole, described, sites = _native.describe(reader)
        files = [_file_of(*each) for each in described]
        for before, now in zip(self.files, files, strict=False):
            if before.log_id != now.log_id:
                raise _native.Error(f"{now.path} holds another log than when it was first read")
        self.files, self.events = files, {}
        for event, count, is_note in sites:
            if not is_note:
                self.events[event] = self.events.get(event, 0) + count
        if not whole and not self._partial:
            raise IncompleteLogError(f"{_some(self.gaps, '; ')}. partial=True reads what is there")
        return reader

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return _native.export_stream(self._open(), *self._query)

    def __iter__(self) -> Iterator[Any]:
        import pyarrow

        yield from pyarrow.RecordBatchReader.from_stream(self)

    def __repr__(self) -> str:
        return f"<warplog.Records from {_some((file.path for file in self.files), ', ')}>"


def _find_files(paths: _Path | Iterable[_Path]) -> tuple[bytes, ...]:
    found: list[str] = []
    for each in [paths] if isinstance(paths, str | bytes | os.PathLike) else paths:
        path = os.fsdecode(each)
        matches = [path] if os.path.exists(path) else sorted(glob.glob(path))
        if not matches:
            raise FileNotFoundError(f"no file is or matches {path!r}")
        found += matches
    if not found:
        raise ValueError("read needs at least one file")
    return tuple(dict.fromkeys(os.fsencode(os.path.realpath(path)) for path in found))


def _ends(name: str, numbers: _Numbers) -> tuple[int, int] | None:
    if not isinstance(numbers, range):
        return None if numbers is None else (operator.index(numbers),) * 2
    if numbers.step != 1:
        raise ValueError(f"{name}: {numbers} has a step other than 1")
    return numbers.start, numbers.stop - 1


def read(
    paths: _Path | Iterable[_Path],
    event: str | Iterable[str] | None = None,
    *,
    level: str = "trace",
    where: str | None = None,
    block: _Numbers = None,
    thread: _Numbers = None,
    launch: _Numbers = None,
    rank: _Numbers = None,
    time_ns: range | None = None,
    scope: Mapping[str, _Numbers] | None = None,
    threads: int = 1,
    partial: bool = False,
) -> Records:
    """Chooses records from files or glob patterns, which are read as one log, in time order.

    The filters are logdump's: `event` is globs, `level` the lowest to take, `where` a condition on
    the fields, and the others a number or a range. `threads` is how many decode.

    A log that is not whole raises IncompleteLogError, and damage met on the way fails the stream.
    One that is live, or left records out as asked, warns. With `partial`, all that is intact is
    read quietly, and the result's `gaps` says what is not.
    """
    if level not in _LEVELS:
        raise ValueError(f"level: {level!r} is none of {', '.join(_LEVELS)}")
    if not 1 <= threads <= 256:
        raise ValueError(f"threads: {threads} is outside 1-256")
    events = event if event is None or isinstance(event, str) else ",".join(event)
    ranges = {"block": block, "thread": thread, "launch": launch, "rank": rank, "time_ns": time_ns}
    scopes = tuple((name, _ends(name, numbers)) for name, numbers in (scope or {}).items())
    ends = (_ends(name, numbers) for name, numbers in ranges.items())
    query = (events, _LEVELS.index(level), where, *ends, scopes, threads)
    records = Records(_find_files(paths), query, partial)
    reader = records._open()
    if records.gaps and not partial:
        warnings.warn(_some(records.gaps, "; "), IncompleteLogWarning, stacklevel=2)
    for pattern in [] if events is None else map(str.strip, events.split(",")):
        if pattern not in records.events and not fnmatch.filter(records.events, pattern):
            known = _some(map(repr, sorted(records.events)), ", ") or "none"
            raise _native.Error(f"the log has no event {pattern!r}; it has {known}")
    if where is not None:  # so that a mistake in it shows here
        _native.export_stream(reader, *query)
    return records
