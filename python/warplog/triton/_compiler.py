"""Has Triton's compiler splice sites into a kernel, and its cache tell such kernels apart."""

import ast
import collections
import functools
import glob
import hashlib
import os
import re
from collections.abc import Mapping
from typing import Any

from triton.backends import backends
from triton.runtime.jit import DependenciesFinder

from .. import _native, check, watch
from . import _prints, _ptx
from ._marks import MARK, site_of
from ._patching import wrap
from ._sites import IN_SPECIALIZED_WARPS, ORIGINS, predicates_loops


@functools.cache
def digest() -> str:
    """Stands for all that makes a site's code."""
    hasher = hashlib.sha256((_native.version + _ptx.writers()).encode())
    for path in sorted(glob.glob(os.path.join(glob.escape(os.path.dirname(__file__)), "*.py"))):
        with open(path, "rb") as file:
            hasher.update(file.read())
    return hasher.hexdigest()


def is_site_function(value: object) -> bool:
    is_builtin = getattr(value, "__triton_builtin__", False)
    return bool(is_builtin) and value.__module__.startswith("warplog.")


def _look_up(node: ast.expr, names: Mapping[str, Any]) -> object:
    if isinstance(node, ast.Attribute):
        return getattr(_look_up(node.value, names), node.attr, None)
    if isinstance(node, ast.Name):
        return names.get(node.id, _prints.builtin_named(node.id))
    return None


def _refuse_specialized_sites(ttgir: str) -> None:
    """There a site could run twice, or on a part of its tile."""
    for partition in re.finditer(r"^( +)partition\d+\(.*?^\1}", ttgir, re.MULTILINE | re.DOTALL):
        for mark in MARK.finditer(partition[0]):
            if mark["site"]:
                site = site_of(mark["site"])
                raise _native.Error(f"{site.file}:{site.line}: {IN_SPECIALIZED_WARPS}")


def _explain_spans(ttir: str, fault: RuntimeError) -> None:
    """A span's mark has no guard, since the pipeliner would move that out of the stretch."""
    sites = (site_of(mark["site"]) for mark in MARK.finditer(ttir) if mark["site"])
    if any(site.span for site in sites):
        fault.add_note(
            "If the pipeliner could not predicate an op: for this GPU, Triton before 3.9 cannot"
            " compile a warplog span inside a loop with tl.dot. Put the span around the loop."
        )


def install() -> None:
    backend = backends["nvidia"].compiler

    @wrap(backend, "make_ttgir")
    def _(original: Any, module: Any, metadata: Any, options: Any, *rest: Any) -> Any:
        ttir = str(module) if predicates_loops(options) else ""
        try:
            return original(module, metadata, options, *rest)
        except RuntimeError as fault:
            _explain_spans(ttir, fault)
            raise

    @wrap(backend, "make_llir")
    def _(original: Any, compiler: Any, module: Any, *rest: Any) -> Any:
        _refuse_specialized_sites(str(module))
        return original(compiler, module, *rest)

    @wrap(backend, "make_ptx")
    def _(original: Any, compiler: Any, llir: str, metadata: Any, options: Any, *rest: Any) -> str:
        return _ptx.splice(original(compiler, llir, metadata, options, *rest), options, metadata)

    # Triton's key covers a function's text and line, and not its file or what a builtin does.
    # Kernels with no site keep their keys.
    @wrap(DependenciesFinder, "visit")
    def _(original: Any, finder: Any, node: ast.AST) -> Any:
        if isinstance(node, ast.Name | ast.Attribute):
            names = collections.ChainMap(getattr(finder, "nonlocals", None) or {}, finder.globals)
            value = _look_up(node, names)
            if value is check or value is watch:
                raise TypeError(
                    f"{ast.unparse(node)} is for the host; in a kernel, import warplog.triton and"
                    f" call warplog.triton.{value.__name__}"
                )
            if is_site_function(value):
                finder.hasher.update(repr((digest(), names.get("__file__"))).encode())
                finder.hasher.update(repr(names.get(ORIGINS)).encode())
        return original(finder, node)
