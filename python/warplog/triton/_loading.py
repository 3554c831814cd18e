"""Binds each kernel with sites as it is loaded, and silences it while it is being autotuned."""

import collections
import contextlib
import threading
from collections.abc import Iterator
from typing import Any

from triton.compiler import CompiledKernel
from triton.runtime import driver
from triton.runtime.autotuner import Autotuner

from .. import _native
from ._patching import wrap

_Kernel = tuple[str, int]  # a jitted function's name, and a GPU

_lock = threading.RLock()
_modules: dict[_Kernel, set[int]] = collections.defaultdict(set)
_trials: collections.Counter[_Kernel] = collections.Counter()  # that are under way


def has_sites(cubin: bytes) -> bool:
    return b"warplog_detail_ring" in cubin


def bind(name: str, device: int, module: int, owner: object) -> None:
    """Keeps `owner`, which might otherwise unload the module."""
    with _lock:
        if not _trials[name, device]:
            _native.bind_module(module)
        _native.bound_modules[module] = owner
        _modules[name, device].add(module)


def unbind_before(owners: type, method: str) -> None:
    """Newer versions of Triton and PyTorch have a method that unloads a kernel's module."""
    if not hasattr(owners, method):
        return
    bound = _native.bound_modules  # the method may run as Python exits, with no globals left

    @wrap(owners, method)
    def _(original: Any, owner: Any) -> None:
        if (module := getattr(owner, "module", None)) in bound:
            with _lock:
                _native.unbind_module(module)
                del bound[module]
                for modules in _modules.values():
                    modules.discard(module)
        original(owner)


@contextlib.contextmanager
def trial(name: str) -> Iterator[None]:
    """An autotuner runs a kernel hundreds of times, which would flood the log and be slow."""
    kernel = name, driver.active.get_current_device()
    with _lock:
        _trials[kernel] += 1
        for module in _modules[kernel] if _trials[kernel] == 1 else ():
            _native.unbind_module(module)
    try:
        yield
    finally:
        with _lock:
            _trials[kernel] -= 1
            for module in _modules[kernel] if _trials[kernel] == 0 else ():
                _native.bind_module(module)


def install() -> None:
    unbind_before(CompiledKernel, "__del__")

    @wrap(CompiledKernel, "_init_handles")
    def _(original: Any, kernel: Any) -> None:
        is_new = kernel.module is None
        original(kernel)
        if is_new and has_sites(kernel.kernel):
            name = getattr(kernel.src, "name", kernel.name)
            bind(name, driver.active.get_current_device(), kernel.module, kernel)

    @wrap(Autotuner, "_bench")
    def _(original: Any, tuner: Any, /, *arguments: Any, **keywords: Any) -> Any:
        with trial(tuner.base_fn.__name__):
            return original(tuner, *arguments, **keywords)
