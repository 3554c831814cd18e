"""warplog.watch and warplog.operation: records of arrays' health."""

import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import FrameType
from typing import Any

from . import _native
from ._arrays import (
    ON_CPU,
    READ,
    SEEN,
    UPDATED,
    WRITTEN,
    NotReadable,
    NumberList,
    library_of,
    unseen_operand,
)
from ._scopes import current_streams, is_compiling

_ELEMENTWISE = 1
_MOST_NUMBERS_APART = 64  # as many operands as one record holds

_Caller = FrameType | tuple[str, int]
_Named = tuple[str, int, Any]  # a name, a role and an array


def watch(name: str, array: Any) -> None:
    """Logs an array's health: its NaNs and infinities, the first of them, min, max, norm, digest.

    It also takes lists, tuples and dicts of arrays. On a GPU this is one kernel on the library's
    current stream, with no wait, and it can be captured in a graph. With no log open it does
    nothing, except that a graph keeps the kernel for when one is.
    """
    if is_compiling():
        from ._torch import compiled

        compiled.watch(name, array)
        return
    kind: type = type(array)
    library = library_of(kind)
    try:
        stream = library.stream(array)
        if stream is not None:
            if _native.operations_are_logged(stream):
                operand = library.operand(name, SEEN, array)
                _native.log_operation(sys._getframe(1), "watch", 0, stream, operand)
            return
    except (NotReadable, TypeError):
        pass
    if _may_be_logged():
        watch_all(sys._getframe(1), members(name, array, ()), excuses=_is_container(array))


def _may_be_logged() -> bool:
    if _native.operations_are_logged(ON_CPU):
        return True
    return any(map(_native.operations_are_logged, current_streams()))


def _is_container(value: object) -> bool:
    return isinstance(value, (list, tuple, Mapping))


def _are_many_numbers(values: Sequence[object]) -> bool:
    return (
        len(values) > _MOST_NUMBERS_APART
        and not is_compiling()
        and all(issubclass(kind, (int, float)) for kind in set(map(type, values)))
    )


def members(name: str, value: Any, outer: tuple[object, ...]) -> list[tuple[str, Any]]:
    """All that a container holds, at any depth, but for None and text."""
    if not _is_container(value):
        return [] if value is None else [(name, value)]
    if any([value is other for other in outer]):
        return []
    if isinstance(value, Mapping):
        named = [(f"{name}.{key}", each) for key, each in value.items()]
    elif _are_many_numbers(value):
        return [(name, NumberList(value))]
    else:
        named = [(f"{name}[{i}]", each) for i, each in enumerate(value)]
    found = []
    for own_name, each in named:
        if _is_container(each):
            found += members(own_name, each, (*outer, value))
        elif each is not None and not isinstance(each, (str, bytes)):
            found.append((own_name, each))
    return found


def watch_all(caller: _Caller, arrays: Iterable[tuple[str, Any]], excuses: bool = True) -> None:
    """Those of one stream share an operation. `excuses` takes what is no array as not examined."""
    refusals = (
        (NotReadable, TypeError)
        if excuses or not _native.operations_are_logged(ON_CPU)
        else NotReadable
    )
    by_stream: dict[int, list[Any]] = {}
    kept = []  # copies, until their scans are launched
    for name, array in arrays:
        try:
            kind: type = type(array)
            for own_name, part in library_of(kind).parts(name, array):
                own_kind: type = type(part)
                library = library_of(own_kind)
                stream = library.stream(part)
                if stream is None or library.waits:
                    _operation(caller, "watch", 0, [(own_name, SEEN, part)])
                elif _native.operations_are_logged(stream):
                    operand = library.operand(own_name, SEEN, part)
                    by_stream.setdefault(stream, []).append(operand)
                    kept.append(part)
        except refusals:
            by_stream.setdefault(ON_CPU, []).append(unseen_operand(name))
    for stream, operands in by_stream.items():
        _native.log_operation(caller, "watch", 0, stream, *operands)


def _named(role: int, arrays: Mapping[str, object] | None) -> Iterator[_Named]:
    if arrays is None:
        return
    if not isinstance(arrays, Mapping):
        raise TypeError(f"operands come as a dict of names to arrays, not {type(arrays).__name__}")
    for name, value in arrays.items():
        if not isinstance(name, str):
            raise TypeError(f"an operand's name is a str, not {type(name).__name__}")
        if isinstance(value, list | tuple):
            yield from _named(role, {f"{name}[{i}]": each for i, each in enumerate(value)})
        elif value is not None:
            kind: type = type(value)
            yield from ((own, role, part) for own, part in library_of(kind).parts(name, value))


def _operation(caller: _Caller, name: str, flags: int, arrays: list[_Named]) -> None:
    kinds: list[type] = [type(array) for _, _, array in arrays]
    libraries = [library_of(kind) for kind in kinds]
    stream = libraries[0].stream(arrays[0][2]) if arrays else ON_CPU
    if stream is None:
        with libraries[0].device(arrays[0][2]):
            _operation(caller, name, flags, arrays)
    elif _native.operations_are_logged(stream):
        operands = []
        for library, (own_name, role, array) in zip(libraries, arrays, strict=True):
            if library.stream(array) != stream:
                raise ValueError(
                    f"{name}: {own_name} is not on the device and the stream of {arrays[0][0]}"
                )
            operands.append(library.operand(own_name, role, array))
        waits = stream != ON_CPU and any(library.waits for library in libraries)
        (_native.log_and_wait if waits else _native.log_operation)(
            caller, name, flags, stream, *operands
        )


def _place_numbers(arrays: list[_Named]) -> list[_Named]:
    """A GPU cannot read Python's numbers. Finite ones bring no NaN in, and are left out."""
    others = [each for each in arrays if not isinstance(each[2], int | float)]
    if len(others) in (0, len(arrays)):
        return arrays
    kind: type = type(others[0][2])
    library = library_of(kind)
    if library.stream(others[0][2]) == ON_CPU:
        return arrays
    return others + [
        (name, role, library.beside(others[0][2], value))
        for name, role, value in arrays
        if isinstance(value, float) and not math.isfinite(value)
    ]


def operation(
    name: str,
    *,
    inputs: Mapping[str, object] | None = None,
    outputs: Mapping[str, object] | None = None,
    updated: Mapping[str, object] | None = None,
    elementwise: bool = False,
) -> None:
    """Logs an operation that has just been run or launched, with the health of all its arrays.

    It read `inputs`, set every element of `outputs`, and changed `updated` in place or in part.
    Each maps names to arrays or to lists of them; None is passed over. `elementwise` says that each
    element of an output was made from the inputs' elements of the same index. All arrays are on
    one device. Otherwise it works as `watch` does, and is one kernel for any number of arrays.
    """
    if not _may_be_logged():
        return
    arrays = [*_named(WRITTEN, outputs), *_named(UPDATED, updated), *_named(READ, inputs)]
    _operation(sys._getframe(1), name, _ELEMENTWISE if elementwise else 0, _place_numbers(arrays))
