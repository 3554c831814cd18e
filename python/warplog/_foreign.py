"""Arrays of any other library, through DLPack or __cuda_array_interface__."""

import math
from typing import Any, NamedTuple

from . import _native
from ._arrays import MAX_DIMENSIONS, ON_CPU, Library, NotReadable, Operand, form_of

_LEGACY_STREAM = 1
_STREAMS_BY_DEVICE = {1: ON_CPU, 2: _LEGACY_STREAM, 3: ON_CPU, 13: _LEGACY_STREAM}
_DLPACK_TYPES = ("int{}", "uint{}", "float{}", "handle{}", "bfloat{}", "complex{}", "bool")
_INTERFACE_TYPES = {"i": "int{}", "u": "uint{}", "f": "float{}", "c": "complex{}", "b": "bool"}


class _Foreign(NamedTuple):
    """What DLPack or __cuda_array_interface__ says of an array."""

    stream: int
    dtype: str
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes; none where it is packed
    itemsize: int
    owner: object


class _Described(Library):
    waits = True

    def stream(self, array: _Foreign) -> int | None:
        return array.stream

    def operand(self, name: str, role: int, array: _Foreign) -> Operand:
        element, is_pair, _, _ = form_of(array.dtype)
        shape = array.shape
        packed = [array.itemsize * math.prod(shape[i + 1 :]) for i in range(len(shape))]
        strides = array.strides or tuple(packed)
        if len(shape) + is_pair > MAX_DIMENSIONS and list(strides) == packed:
            shape, strides = (math.prod(shape),), (array.itemsize,)
        if is_pair:
            shape, strides = (*shape, 2), (*strides, array.itemsize // 2)
        return (name, role, element, array.address, shape, strides, 1)


def _through_dlpack(name: str, array: Any) -> list[tuple[str, Any]]:
    try:
        if len(shards := getattr(array, "addressable_shards", ())) > 1:  # JAX's, on several devices
            named = ((f"{name}[{i}]", each.data) for i, each in enumerate(shards))
            return [part for each in named for part in _through_dlpack(*each)]
        stream = _STREAMS_BY_DEVICE[int(array.__dlpack_device__()[0])]
        capsule = array.__dlpack__(stream=None if stream == ON_CPU else stream)
    except Exception as cause:  # each library has its own, as for a deleted array
        raise NotReadable(f"{name} cannot be read through DLPack: {cause!r}") from None
    address, code, bits, shape, strides = _native.describe_dlpack(capsule)
    is_known = code < len(_DLPACK_TYPES)
    if not is_known and hasattr(array, "astype"):  # float8 and its like
        return _through_dlpack(name, array.astype("float32"))
    dtype = _DLPACK_TYPES[code].format(bits) if is_known else f"{code} of DLPack"
    in_bytes = tuple(stride * bits // 8 for stride in strides)
    return [(name, _Foreign(stream, dtype, address, shape, in_bytes, bits // 8, capsule))]


def _through_interface(array: Any) -> _Foreign:
    facts = array.__cuda_array_interface__
    order, kind, size = facts["typestr"][0], facts["typestr"][1], int(facts["typestr"][2:])
    is_known = kind in _INTERFACE_TYPES and order != ">"
    dtype = _INTERFACE_TYPES[kind].format(8 * size) if is_known else facts["typestr"]
    layout = tuple(facts["shape"]), tuple(facts.get("strides") or ())
    stream = facts.get("stream") or _LEGACY_STREAM
    return _Foreign(stream, dtype, facts["data"][0], *layout, size, array)


class _Undescribed(Library):
    def stream(self, array: Any) -> int | None:
        raise NotReadable("only its parts can be read")

    def parts(self, name: str, array: Any) -> list[tuple[str, Any]]:
        if hasattr(type(array), "__dlpack__"):  # it knows bfloat16, which the other does not
            return _through_dlpack(name, array)
        if hasattr(array, "__cuda_array_interface__"):
            return [(name, _through_interface(array))]
        raise TypeError(
            "warplog watches numbers, and arrays of PyTorch, CuPy, NumPy, DLPack or "
            f"__cuda_array_interface__, not {type(array).__name__}"
        )


def foreign_library_of(kind: type) -> Library:
    return _Described() if kind is _Foreign else _Undescribed()
