"""Where each library's arrays lie, and which stream is theirs.

No library is imported here. Whoever holds its array has imported it.
"""

import functools
import math
import operator
import struct
import sys
from array import array as packed_array
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _native

ON_CPU = -1  # in place of a stream
SEEN, READ, WRITTEN, UPDATED = range(4)  # warplog_role
MAX_DIMENSIONS = 8

# What native/operations.c reads: a name and a role; the element, address, shape, strides and the
# bytes that a stride counts; and for values that are read from a copy, its element and its
# address. A last item may keep a copy alive.
Operand = tuple[Any, ...]

_ELEMENTS = {
    "float16": _native.F16,
    "bfloat16": _native.BF16,
    "float32": _native.F32,
    "float64": _native.F64,
    "int32": _native.I32,
    "int64": _native.I64,
    **dict.fromkeys(["bool", "int8", "uint8"], _native.BYTE | _native.INTEGER),
    **dict.fromkeys(["int16", "uint16"], 2 * _native.BYTE | _native.INTEGER),
    "uint32": _native.U32,
    "uint64": _native.U64,
}
_PAIRS = {"complex32": _native.F16, "complex64": _native.F32, "complex128": _native.F64}


class _Form(NamedTuple):
    element: int
    is_pair: bool  # a complex number is one more dimension
    is_float8: bool  # it is read from a copy as float32
    is_swapped: bool  # it is read from a copy in this machine's byte order


@functools.cache
def form_of(dtype: Any) -> _Form:
    name = getattr(dtype, "name", str(dtype)).removeprefix("torch.")
    is_float8 = name.startswith("float8")
    element = _native.BYTE if is_float8 else _ELEMENTS.get(name) or _PAIRS.get(name)
    if not element:
        raise TypeError(f"warplog cannot watch for NaNs in elements of type {dtype}")
    return _Form(element, name in _PAIRS, is_float8, not getattr(dtype, "isnative", True))


class NotReadable(ValueError):
    """An array has no values that can be read, or not as it stands."""


def unseen_operand(name: str) -> Operand:
    """Its type is unknown, so `check` counts its operation as not examined."""
    return (name, SEEN, _native.BYTE, 0, (), (), 1, _native.BYTE, b"\0")


class Library:
    """NumPy, from which the others differ."""

    waits = False  # for the scan, since the library's streams and allocator are unknown

    def parts(self, name: str, array: Any) -> list[tuple[str, Any]]:
        """The arrays that hold its values, for `stream` and `operand`."""
        return [(name, array)]

    def stream(self, array: Any) -> int | None:
        """None if the array's GPU is not the current one."""
        return ON_CPU

    def device(self, array: Any) -> Any:
        """A context manager that makes the array's GPU the current one."""

    def address(self, array: Any) -> Any:
        return array

    def beside(self, array: Any, number: float) -> Any:
        """The number as an array on the same GPU."""

    def folded(self, name: str, array: Any) -> Operand:
        """For a watch of more dimensions than a record has. It may take a copy."""
        matrix = array.reshape(math.prod(array.shape[:-1]), array.shape[-1])
        return (*self.operand(name, SEEN, matrix), matrix)

    def operand(self, name: str, role: int, array: Any) -> Operand:
        element, is_pair, is_float8, is_swapped = form_of(array.dtype)
        shape, strides = array.shape, array.strides
        if is_pair:
            shape, strides = (*shape, 2), (*strides, array.itemsize // 2)
        if len(shape) > MAX_DIMENSIONS and role == SEEN:
            return self.folded(name, array)
        operand = (name, role, element, self.address(array), shape, strides, 1)
        if not is_float8 and not is_swapped:
            return operand
        copy = array.astype("float32" if is_float8 else array.dtype.newbyteorder("="), order="C")
        return (*operand, form_of(copy.dtype).element, self.address(copy), copy)


class _NumpyScalars(Library):
    def operand(self, name: str, role: int, array: Any) -> Operand:
        # A scalar has no memory that a later operation could meet again.
        copy = sys.modules["numpy"].asarray(array)
        _, _, element, _, shape, strides, unit, *converted = super().operand(name, role, copy)
        return (name, role, element, 0, shape, strides, unit, *(converted or (element, copy, copy)))


class _Numbers(Library):
    def operand(self, name: str, role: int, array: Any) -> Operand:
        copy = struct.pack("d", array)
        return (name, role, _native.F64, 0, (), (), 1, _native.F64, copy)


class NumberList:
    """Python's numbers, packed to be watched as one array."""

    def __init__(self, numbers: Sequence[float]) -> None:
        self.doubles = packed_array("d", numbers)


class _NumberLists(Library):
    def operand(self, name: str, role: int, array: NumberList) -> Operand:
        doubles = array.doubles
        return (name, role, _native.F64, 0, (len(doubles),), (8,), 1, _native.F64, doubles)


class _Cupy(Library):
    def __init__(self, cupy: Any) -> None:
        self.current_device = cupy.cuda.runtime.getDevice
        self.current_stream = cupy.cuda.get_current_stream

    def stream(self, array: Any) -> int | None:
        device = array.data.device_id
        return self.current_stream(device).ptr if device == self.current_device() else None

    def device(self, array: Any) -> Any:
        return array.device

    def address(self, array: Any) -> Any:
        return array.data.ptr

    def beside(self, array: Any, number: float) -> Any:
        with array.device:
            return sys.modules["cupy"].full((), number, "float64")


def _locate(name: str, tensor: Any, size: int) -> tuple[int, Any, Any]:
    """A tensor's address, shape and strides, if all its elements lie in memory of its own.

    A wrapper, a fake tensor and a view of freed storage have an address all the same.
    """
    try:
        storage, shape, strides = tensor.untyped_storage(), tensor.shape, tensor.stride()
        start, address = storage.data_ptr(), tensor.data_ptr()
        last = address + size * (sum(map(operator.mul, shape, strides)) - sum(strides))
        if (start and last + size <= start + storage.nbytes()) or 0 in shape:
            return address, shape, strides
    except RuntimeError:
        pass
    raise NotReadable(
        f"{name} has no memory of its own: its storage was freed, or it is a stand-in"
    )


class _Torch(Library):
    def __init__(self, torch: Any) -> None:
        from ._torch.parts import watched_parts

        self.torch = torch
        self._parts_of = watched_parts

    def stream(self, array: Any) -> int | None:
        if array.is_cuda:
            # The calls that compiled PyTorch code uses. The public ones cost more than the launch.
            calls, device = self.torch._C, array.get_device()
            is_current = device == calls._cuda_getDevice()
            return calls._cuda_getCurrentRawStream(device) if is_current else None
        if array.is_cpu:
            return ON_CPU
        raise NotReadable(
            f"warplog watches tensors on the CPU or a CUDA GPU, not on {array.device}"
        )

    def parts(self, name: str, array: Any) -> list[tuple[str, Any]]:
        return self._parts_of(name, array)

    def device(self, array: Any) -> Any:
        return self.torch.cuda.device(array.get_device())

    def beside(self, array: Any, number: float) -> Any:
        return self.torch.full((), number, dtype=self.torch.float64, device=array.device)

    def operand(self, name: str, role: int, array: Any) -> Operand:
        element, is_pair, is_float8, _ = form_of(array.dtype)
        size = element // _native.BYTE
        address, shape, strides = _locate(name, array, size << is_pair)
        if is_pair:
            shape, strides = (*shape, 2), (*(2 * stride for stride in strides), 1)
        if len(shape) > MAX_DIMENSIONS and role == SEEN:
            return self.folded(name, array)
        operand = (name, role, element, address, shape, strides, size)
        if not (is_float8 or array.is_neg() or (is_pair and array.is_conj())):
            return operand
        copy = array.detach().resolve_conj().resolve_neg()
        copy = (copy.float() if is_float8 else copy).contiguous()
        return (*operand, form_of(copy.dtype).element, copy.data_ptr(), copy)


class _TorchSubclass(_Torch):
    """One whose operators run in Python. A fake tensor may name a GPU that does not exist."""

    def stream(self, array: Any) -> int | None:
        if hasattr(array, "fake_mode") or hasattr(array, "__tensor_flatten__"):
            raise NotReadable(f"a {type(array).__name__} has no memory of its own")
        return super().stream(array)


@functools.cache
def library_of(kind: type) -> Library:
    torch, cupy, numpy = map(sys.modules.get, ("torch", "cupy", "numpy"))
    if torch and issubclass(kind, torch.Tensor):
        from ._torch.parts import is_subclass

        return (_TorchSubclass if is_subclass(kind) else _Torch)(torch)
    if cupy and issubclass(kind, cupy.ndarray):
        return _Cupy(cupy)
    if numpy and issubclass(kind, numpy.ndarray):
        return Library()
    if numpy and issubclass(kind, numpy.generic):
        return _NumpyScalars()
    if issubclass(kind, int | float):
        return _Numbers()
    if kind is NumberList:
        return _NumberLists()
    from ._foreign import foreign_library_of

    return foreign_library_of(kind)
