"""warplog.check, diff and last: logdump's answers as objects, for notebooks and tests."""

import json
import math
import os
from collections.abc import Mapping
from types import MappingProxyType, SimpleNamespace
from typing import Any, Unpack

from . import _native
from ._filters import Filters, Globs, Paths, find_files, list_of, query_of
from ._reading import take_remarks
from ._session import OpenLog


class Finding(SimpleNamespace):
    """A finding of check, a difference or a group of last. Its attributes are its JSON members."""

    scope: Mapping[str, int] = MappingProxyType({})  # where it is in none


class Result(SimpleNamespace):
    """What a verb answered. It prints as logdump does, and its attributes are its JSON members.

    `ok`, which is also its truth, says that nothing was found in a log that is known to be whole.
    `findings` are check's findings, diff's differences or last's groups. `gaps` says why the log
    may not be whole, and `status` is 0, 1 or 3, as logdump's is. `remarks` are on the choice of
    files, such as that they are only one rank of a job.
    """

    ok: bool
    status: int
    findings: list[Finding]
    gaps: list[str]
    remarks: list[str]
    text: str

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return self.text.rstrip("\n")


def _result(answer: tuple[int, str, str], key: str, *sources: object) -> Result:
    status, text, written = answer
    members: dict[str, Any] = json.loads(written)
    members[key] = members["findings"] = [Finding(**each) for each in members[key]]
    remarks = []
    for source in sources:
        remarks += take_remarks(source, stacklevel=3)
    return Result(**members, ok=status == 0, status=status, remarks=remarks, text=text)


def _open(paths: Paths, event: Globs, filters: Filters) -> object:
    return _native.open_source(find_files(paths), False, *query_of(event, **filters))


def check(
    paths: Paths,
    event: Globs = None,
    *,
    allow_inf: Globs = None,
    allow_nan: Globs = None,
    **filters: Unpack[Filters],
) -> Result:
    """Says what went wrong first in files or glob patterns, as `logdump check` does.

    The filters are those of `read`. In a test, `assert warplog.check(path)` shows the findings.
    """
    source = _open(paths, event, filters)
    return _result(
        _native.check(source, list_of(allow_inf), list_of(allow_nan)), "findings", source
    )


def check_open_log(log: OpenLog, first_ns: int) -> Result:
    """As `check`, of this process's records from a time on, with the log's own excuses."""
    query = query_of(None, time_ns=range(first_ns, 1 << 62) if first_ns else None)
    source = _native.open_source((log.path,), False, *query)
    excuses = (os.fsdecode(each) or None for each in (log.allow_inf, log.allow_nan))
    return _result(_native.check(source, *excuses), "findings")


def diff(
    a: Paths,
    b: Paths,
    event: Globs = None,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    **filters: Unpack[Filters],
) -> Result:
    """Says where two runs part, as `logdump diff` does. With no tolerance, bits must agree."""
    for name, tolerance in ("rtol", rtol), ("atol", atol):
        if tolerance is not None and not 0 <= tolerance < math.inf:
            raise ValueError(f"{name}: {tolerance} is not a tolerance, such as 1e-6")
    first, second = _open(a, event, filters), _open(b, event, filters)
    has_tolerance = rtol is not None or atol is not None
    return _result(
        _native.diff(first, second, has_tolerance, rtol or 0, atol or 0),
        "differences",
        first,
        second,
    )


def last(paths: Paths, event: Globs = None, **filters: Unpack[Filters]) -> Result:
    """Says where each warp and thread last logged, as `logdump last` does."""
    source = _open(paths, event, filters)
    _native.verify(source)
    return _result(_native.last(source), "groups", source)
