"""Keeps sites working in a user's Triton kernel that torch.compile takes over."""

import ctypes
import inspect
import json
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from triton.runtime.jit import JITFunction

from .. import _native
from .._imports import after_import
from . import _compiler, _loading, _prints
from ._patching import wrap
from ._sites import ORIGINS, is_dry_run


def _functions_under(kernel: Any, found: dict[str, Any]) -> dict[str, Any]:
    found[kernel.__name__] = kernel
    for _, value in _globals_of(kernel):
        if isinstance(value, JITFunction) and value.__name__ not in found:
            _functions_under(value, found)
    return found


def _globals_of(function: Any) -> Iterator[tuple[str, Any]]:
    names = function.fn.__globals__
    return ((name, names[name]) for name in function.fn.__code__.co_names if name in names)


def _imports_of(function: Any) -> Iterator[str]:
    """The statements that its sites need."""
    for name, value in _globals_of(function):
        if isinstance(value, ModuleType) and value.__name__ in ("warplog", "warplog.triton"):
            yield f"import warplog.triton; import {value.__name__} as {name}"
        elif _compiler.is_site_function(value):
            yield f"from {value.__module__} import {value.__name__} as {name}"


def _prints_in(function: Any) -> bool:
    names = function.fn.__code__.co_names
    return "print" in names or "device_print" in names


def _origin(function: Any) -> tuple[str, int]:
    lines, first = inspect.getsourcelines(function.fn)
    decorators = next(i for i, line in enumerate(lines) if line.lstrip().startswith("def "))
    return function.fn.__code__.co_filename, first + decorators


def _complete_source(module: ModuleType) -> None:
    """Inductor copies a kernel's text to a module of its own, which another process may compile.

    The same text goes into the keys of its caches.
    """

    @wrap(module, "user_defined_triton_kernel_transitive_closure_source_code")
    def _(original: Any, kernel: Any, *arguments: Any, **keywords: Any) -> str:
        source: str = original(kernel, *arguments, **keywords)
        functions = _functions_under(kernel, {})
        lines = sorted({line for each in functions.values() for line in _imports_of(each)})
        # There the kernel is loaded by C++, and nothing could bind it.
        is_loaded_by_cpp = module.config.cpp_wrapper
        if lines and is_loaded_by_cpp:
            raise _native.Error(
                f"{kernel.__name__} uses warplog.triton, which cannot log under Inductor's"
                " cpp_wrapper or AOTInductor"
            )
        prints_are_logged = _prints.is_taken_over() and not is_loaded_by_cpp
        if prints_are_logged and any(map(_prints_in, functions.values())):
            lines.append("import warplog.triton._prints; warplog.triton._prints.take_over()")
        if not lines:
            return source
        # The text will stand in a string literal, which no quote or backslash of a path may upset.
        origins = json.dumps({name: _origin(each) for name, each in functions.items()})
        lines.append(
            f'import json; {ORIGINS} = json.loads(bytes.fromhex("{origins.encode().hex()}"))'
        )
        return "\n".join([source, *lines, f"# warplog {_compiler.digest()}", ""])


def _hide_sites_from_analysis(module: ModuleType) -> None:
    """PyTorch takes a kernel with inline assembly to change all its tensors, and copies them."""

    @wrap(module, "generate_ttir")
    def _(original: Any, /, *arguments: Any, **keywords: Any) -> Any:
        token = is_dry_run.set(True)
        try:
            return original(*arguments, **keywords)
        finally:
            is_dry_run.reset(token)


def _module_of(function: int) -> int:
    module = ctypes.c_void_p()
    driver = ctypes.CDLL("libcuda.so.1")
    if result := driver.cuFuncGetModule(ctypes.byref(module), ctypes.c_void_p(function)):
        raise _native.Error(f"could not find a Triton kernel's module: CUDA error {result}")
    return module.value or 0


def _bind_static_kernels(module: ModuleType) -> None:
    """The static launcher loads a kernel's file without Triton."""
    _loading.unbind_before(module.StaticallyLaunchedCudaKernel, "close")

    @wrap(module.StaticallyLaunchedCudaKernel, "load_kernel")
    def _(original: Any, kernel: Any, device: int) -> None:
        path = kernel.cubin_path if kernel.function is None else None
        original(kernel, device)
        if path and _loading.has_sites(Path(path).read_bytes()):
            _loading.bind(kernel.name, device, _module_of(kernel.function), kernel)


def _silence_trials(module: ModuleType) -> None:
    @wrap(module.CachingAutotuner, "bench")
    def _(original: Any, tuner: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if not tuner.custom_kernel:
            return original(tuner, *arguments, **keywords)
        with _loading.trial(tuner.fn.__name__):
            return original(tuner, *arguments, **keywords)


def install() -> None:
    after_import("torch._inductor.codegen.wrapper", _complete_source)
    after_import("torch._higher_order_ops.triton_kernel_wrap", _hide_sites_from_analysis)
    after_import("torch._inductor.runtime.triton_heuristics", _silence_trials)
    after_import("torch._inductor.runtime.static_triton_launcher", _bind_static_kernels)
    after_import("torch._inductor.runtime.static_cuda_launcher", _bind_static_kernels)  # to 2.10
