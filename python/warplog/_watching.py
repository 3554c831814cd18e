"""warplog.watch: where each library's arrays lie, and which stream is theirs.

No library is imported here. Whoever holds its array has imported it.
"""

import functools
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from . import _native

_Watcher = Callable[[FrameType, str, Any], None]

_CPU = -1
_CONVERT = 0  # stands for a type that is watched through another
_ELEMENTS = {
    "float16": _native.F16,
    "bfloat16": _native.BF16,
    "float32": _native.F32,
    "float64": _native.F64,
    "int32": _native.I32,
    "int64": _native.I64,
    **dict.fromkeys(["bool", "int8", "uint8"], _native.BYTE),
    **dict.fromkeys(["int16", "uint16"], 2 * _native.BYTE),
    "uint32": 4 * _native.BYTE,
    "uint64": 8 * _native.BYTE,
}


@functools.cache
def _element_of(dtype: Any) -> int:
    name = getattr(dtype, "name", str(dtype)).removeprefix("torch.")
    if name in _ELEMENTS:
        return _ELEMENTS[name] if getattr(dtype, "isnative", True) else _CONVERT
    if name.startswith("float8") or name in ("complex32", "complex64", "complex128"):
        return _CONVERT
    raise TypeError(f"watch cannot look for NaNs in elements of type {dtype}")


def _plain_ndarray(array: Any) -> Any:
    """A NumPy or CuPy array's values, row-major and in a type of _ELEMENTS."""
    dtype = "float32" if array.dtype.name.startswith("float8") else array.dtype.newbyteorder("=")
    aligned = getattr(array.flags, "aligned", True)
    array = array.astype(dtype, order="C", copy=not aligned)
    if array.dtype.kind != "c":
        return array
    return array.reshape(-1).view(array.real.dtype).reshape(*array.shape, 2)


def _watch_numpy(caller: FrameType, name: str, array: Any) -> None:
    if not _native.watch_buffer(caller, name, _element_of(array.dtype), array):
        _watch_numpy(caller, name, _plain_ndarray(sys.modules["numpy"].asarray(array)))


def _watch_numpy_scalar(caller: FrameType, name: str, scalar: Any) -> None:
    _watch_numpy(caller, name, sys.modules["numpy"].asarray(scalar))


def _cupy_watcher(cupy: Any) -> _Watcher:
    current_device, current_stream = cupy.cuda.runtime.getDevice, cupy.cuda.get_current_stream

    def watch_cupy(caller: FrameType, name: str, array: Any) -> None:
        memory = array.data
        device = memory.device_id
        if device != current_device():
            with array.device:
                return watch_cupy(caller, name, array)
        element, stream = _element_of(array.dtype), current_stream(device).ptr
        if not _native.watch_address(
            caller, name, element, memory.ptr, array.shape, array.strides, False, device, stream
        ):
            watch_cupy(caller, name, _plain_ndarray(array).copy())

    return watch_cupy


def _torch_watcher(torch: Any) -> _Watcher:
    def plain(tensor: Any) -> Any:
        tensor = tensor.detach().resolve_conj().resolve_neg()
        if tensor.is_complex():
            tensor = torch.view_as_real(tensor)
        elif _element_of(tensor.dtype) == _CONVERT:
            tensor = tensor.float()
        return tensor.clone(memory_format=torch.contiguous_format)

    def watch_torch(caller: FrameType, name: str, tensor: Any) -> None:
        if tensor.is_cuda:
            # The calls that compiled PyTorch code uses. The public ones cost more than the launch.
            device = tensor.get_device()
            if device != torch._C._cuda_getDevice():
                with torch.cuda.device(device):
                    return watch_torch(caller, name, tensor)
            stream = torch._C._cuda_getCurrentRawStream(device)
        elif tensor.is_cpu:
            device, stream = _CPU, 0
        else:
            raise TypeError(f"watch takes tensors on the CPU or a CUDA GPU, not on {tensor.device}")
        element = _CONVERT if tensor.is_neg() else _element_of(tensor.dtype)
        address, shape, strides = tensor.data_ptr(), tensor.shape, tensor.stride()
        if not _native.watch_address(
            caller, name, element, address, shape, strides, True, device, stream
        ):
            watch_torch(caller, name, plain(tensor))

    return watch_torch


@functools.cache
def _watcher_of(kind: type) -> _Watcher:
    torch, cupy, numpy = map(sys.modules.get, ("torch", "cupy", "numpy"))
    if torch and issubclass(kind, torch.Tensor):
        return _torch_watcher(torch)
    if cupy and issubclass(kind, cupy.ndarray):
        return _cupy_watcher(cupy)
    if numpy and issubclass(kind, numpy.ndarray):
        return _watch_numpy
    if numpy and issubclass(kind, numpy.generic):
        return _watch_numpy_scalar
    raise TypeError(f"watch takes an array of PyTorch, CuPy or NumPy, not {kind.__name__}")


def watch(name: str, array: object) -> None:
    """Logs an array's health: its NaNs and infinities, the first of them, min, max, norm, digest.

    On a GPU this is one kernel on the library's current stream, with no wait, and it can be
    captured in a graph. With no log open it does nothing, except that a graph keeps the kernel
    for when one is.
    """
    kind: type = type(array)
    _watcher_of(kind)(sys._getframe(1), name, array)
