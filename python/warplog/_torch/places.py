"""Tells the shim whose code a frame runs, and what modules and weights are called."""

import enum
import itertools
import os
import sysconfig
import weakref
from collections.abc import Iterator
from pathlib import PurePath
from types import CodeType
from typing import Any

import torch

from .._compiling import PREFIX
from .parts import inner_tensors
from .uncompiled import skip, uncompiled

# shim/state.h has the same numbers.
_Kind = enum.IntEnum(
    "_Kind",
    "USER INSTALLED INTERNAL MODULE_CALL ENGINE OPTIMIZER CLOSURE SCALING UNRECORDED",
    start=0,
)

_TORCH = os.path.dirname(torch.__file__) + os.sep
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_GENERATED = ("<frozen", "<eval_with_key")

_KINDS_BY_FUNCTION = {
    "Module._wrapped_call_impl": _Kind.MODULE_CALL,
    "_engine_run_backward": _Kind.ENGINE,
    "GradScaler.scale": _Kind.SCALING,
    "ShardedGradScaler.scale": _Kind.SCALING,
    # Its records would fall anywhere among the loop's, and set two runs apart.
    "_pin_memory_loop": _Kind.UNRECORDED,
}
_KINDS_BY_PATH = {
    "optim/": _Kind.OPTIMIZER,
    "amp/grad_scaler.py": _Kind.OPTIMIZER,
    "nn/utils/clip_grad.py": _Kind.OPTIMIZER,
    "distributed/fsdp/sharded_grad_scaler.py": _Kind.OPTIMIZER,
    "_inductor/": _Kind.UNRECORDED,
    "_dynamo/convert_frame.py": _Kind.UNRECORDED,
}

# The names under which wrappers hold the user's module.
_WRAPPED = ("_orig_mod", "_checkpoint_wrapped_module", "_fsdp_wrapped_module")
_PARALLEL = (torch.nn.DataParallel, torch.nn.parallel.DistributedDataParallel)


def _kind_of(code: CodeType) -> _Kind:
    file, function = code.co_filename, code.co_qualname.partition(".<locals>")[0]
    if file.startswith(_TORCH):
        kinds = (kind for path, kind in _KINDS_BY_PATH.items() if file.startswith(_TORCH + path))
        return _KINDS_BY_FUNCTION.get(function) or next(kinds, _Kind.INTERNAL)
    if file.startswith(PREFIX + os.sep):
        return _Kind.CLOSURE if code.co_name == "run_closure" else _Kind.INTERNAL
    if {"site-packages", "dist-packages"} & set(PurePath(file).parts):
        return _Kind.INSTALLED
    return _Kind.INTERNAL if file.startswith((_STANDARD_LIBRARY, *_GENERATED)) else _Kind.USER


def _joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path and name else path or name


def _paths(module: Any, path: str, seen: set[int]) -> Iterator[tuple[Any, str]]:
    """As named_modules, but a wrapper has the path of what it wraps."""
    if id(module) in seen:
        return
    seen.add(id(module))
    yield module, path
    for name, child in module.named_children():
        is_wrapped = name in _WRAPPED or isinstance(module, _PARALLEL)
        yield from _paths(child, path if is_wrapped else _joined(path, name), seen)


def _printable(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


class Places:
    """The shim calls `learn` and `parts`, on any thread."""

    def __init__(self, shim: Any) -> None:
        self._shim = shim
        self._references: dict[int, weakref.ref[Any]] = {}
        self._paths: dict[int, str] = {}  # of the modules, by their id
        self._owners: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()

    @uncompiled
    def parts(self, tensor: Any) -> list[Any]:
        return [part for _, part in inner_tensors(tensor, waits=False)]

    @uncompiled
    def learn(self, unknown: Any) -> None:
        if not isinstance(unknown, CodeType):
            self._learn_module(unknown)
        elif torch.utils.data.get_worker_info():
            # Each worker of each epoch would open a log. What they deliver is seen as it is used.
            self._shim.turn(False)
        else:
            self._forget_when_freed(unknown)
            # An autograd Function's is a static method, which a module's is not.
            is_forward = unknown.co_name == "forward" and unknown.co_varnames[:1] != ("self",)
            self._shim.name_code(
                unknown, _kind_of(unknown), is_forward, _printable(unknown.co_filename)
            )

    def name_weights(self, optimizer: Any) -> None:
        """Again, since moving or sharding a model gives its weights other memory."""
        for i, group in enumerate(optimizer.param_groups):  # for those of no known module
            for j, weight in enumerate(group["params"]):
                self._shim.name_weight(weight, f"param_groups[{i}][{j}]")
        for key, path in list(self._paths.items()):
            if (module := self._references.get(key, lambda: None)()) is not None:
                self._name_own_weights(module, path)

    def _forget_when_freed(self, thing: Any) -> None:
        key, drop = id(thing), self._shim.forget  # Python empties modules as it exits

        def forget(_: object) -> None:
            drop(key)
            self._paths.pop(key, None)
            self._references.pop(key, None)

        skip(forget.__code__)
        self._references[key] = weakref.ref(thing, forget)

    def _name_own_weights(self, module: Any, path: str) -> None:
        for name, weight in module.named_parameters(recurse=False):
            if not torch.nn.parameter.is_lazy(weight):
                self._shim.name_weight(weight, _printable(_joined(path, name)))

    def _name(self, module: Any, path: str, label: str) -> None:
        self._forget_when_freed(module)
        self._paths[id(module)] = path
        self._shim.name_module(module, _printable(path or label))
        self._name_own_weights(module, path)

    def _name_tree(self, root: Any, path: str, label: str) -> None:
        for module, own_path in _paths(root, path, set()):
            if id(module) not in self._paths:
                self._name(module, own_path, label)

    def _name_root(self, root: Any) -> None:
        """Its modules have the paths of its state_dict, unless another model has taken those."""
        tree = list(_paths(root, "", set()))
        label = next(type(each).__name__ for each, path in reversed(tree) if not path)
        children = [path for each, path in tree if path and id(each) not in self._paths]
        if not children or not any(path in self._owners for path in children):
            self._owners.update(dict.fromkeys([*children, label] if children else [], root))
            self._name_tree(root, "", label)
            return
        numbered = (f"{label}#{number}" for number in itertools.count(2))
        label = next(
            each for each in itertools.chain([label], numbered) if each not in self._owners
        )
        self._owners[label] = root
        self._name_tree(root, label, label)

    def _learn_module(self, module: Any) -> None:
        if id(module) in self._paths:  # the shim's tables start anew after a fork
            self._name(module, self._paths[id(module)], type(module).__name__)
            return
        # Any method counts, since a model's `generate` or `training_step` calls its parts too.
        receivers = [module, *self._shim.receivers()]
        callers = [each for each in reversed(receivers) if issubclass(type(each), torch.nn.Module)]
        if id(callers[0]) not in self._paths:
            self._name_root(callers[0])
        for outer, each in itertools.pairwise(callers):
            path = self._paths[id(outer)]
            if id(each) not in self._paths:  # it may have been added since
                self._name_tree(outer, path, "")
            if id(each) not in self._paths:
                self._name_tree(each, _joined(path, type(each).__name__), "")
