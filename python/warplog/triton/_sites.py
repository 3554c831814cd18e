"""Checks a call in a jitted function, and turns it into marks in Triton's IR."""

import ast
import contextlib
import contextvars
import dataclasses
import functools
import inspect
import re
import traceback
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any, Concatenate, ParamSpec

import triton.language as tl

from .. import _native
from .._arrays import ON_CPU
from . import _marks, _ptx
from ._marks import CHECK_FLAG, ERROR, SPAN_FLAG, SUM_FLAG, Field, Site

# In a module of copied kernels, this global gives each function's true file and line.
ORIGINS = "_warplog_origins"

IN_SPECIALIZED_WARPS = "code that warp_specialize=True hands to other warps cannot log"

# While this is set, calls are checked and leave no mark.
is_dry_run = contextvars.ContextVar("is_dry_run", default=False)

_Arguments = ParamSpec("_Arguments")


def plain(value: Any) -> Any:
    return value.value if isinstance(value, tl.constexpr) else value


def _kind_of(value: Any) -> str:
    return str(value.dtype) if isinstance(value, tl.tensor) else type(value).__name__


def _capability(options: Any) -> int:
    return int(re.sub(r"\D", "", options.arch))


def predicates_loops(options: Any) -> bool:
    """Whether the GPU's pipelined loops run their last steps under a predicate, as for tcgen05."""
    return bool(options.backend_name == "cuda" and 100 <= _capability(options) < 120)


def _register_class(dtype: Any) -> str:
    return "l" if dtype.primitive_bitwidth == 64 else "r"


def _callers(*names: str) -> Iterator[FrameType]:
    """Only the stack of Triton's code generator tells what a call stands inside."""
    return (frame for frame, _ in traceback.walk_stack(None) if frame.f_code.co_name in names)


def _loops_with(option: str) -> list[bool]:
    """Whether each loop around the call has an option of tl.range, from the innermost."""
    return [bool(plain(frame.f_locals.get(option))) for frame in _callers("visit_For")]


@dataclasses.dataclass
class _Span:
    name: str
    began: tuple[Any, ...]  # empty for a sum, whose state Triton does not see


class Call:
    """One call of a warplog function, which Triton's code generator has come to."""

    def __init__(self, generator: Any) -> None:
        self._generator = generator
        self.node: ast.Call = generator.cur_node
        semantic = getattr(generator, "semantic", None)  # since Triton 3.4
        self._context = {"_semantic": semantic} if semantic else {"_builder": generator.builder}

    def run(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        """Calls one of Triton's own builtins."""
        return function(*arguments, **keywords, **self._context)

    def obstacle(self, arguments: Iterable[Any]) -> str | None:
        """Why there can be no site here."""
        options = self._generator.builder.options
        if options.backend_name != "cuda" or _capability(options) < 80:
            return f"it needs an NVIDIA GPU of sm_80 or later, and the target is {options.arch}"
        if not _ptx.writers():
            return "this warplog was built without a CUDA toolkit"
        if getattr(self._generator, "is_gluon", False):
            return "Gluon kernels are not supported"
        # A tile's mark sways how Triton shares tiles among the blocks, and can spoil a tl.dot.
        if options.num_ctas > 1 and any(isinstance(x, tl.tensor) and x.shape for x in arguments):
            return "with num_ctas above 1, only scalars and spans can be logged"
        if any(_callers("make_combine_region", "map_elementwise")):
            return "a function of single elements, such as a reduction's, cannot log"
        return IN_SPECIALIZED_WARPS if any(_loops_with("warp_specialize")) else None

    # ---- What the public functions do ----

    def log(self, level: int, event: Any, mask: Any, values: dict[str, Any]) -> None:
        self.log_elements(self._event(event), level, self._mask(mask), values.items())

    def check(self, condition: Any, mask: Any, values: dict[str, Any]) -> None:
        failed = self.run(self._truth("the condition", condition).__invert__)
        if (kept := self._mask(mask)) is not None:
            self._shape({"the condition": failed, "the mask": kept})
            failed = self.run(failed.__and__, kept)
        named = [keyword.value for keyword in self.node.keywords if keyword.arg == "condition"]
        text = ast.unparse([*self.node.args, *named][0])
        # The collector reads it as a C macro's first argument, which a bare comma would end.
        text = f"({text})" if "," in text else text
        self.log_elements("check", ERROR, failed, values.items(), CHECK_FLAG, text)

    def watch(self, name: Any, tile: Any, mask: Any) -> None:
        if self._generator.builder.options.num_ctas > 1:
            raise ValueError("it needs num_ctas=1, since a tile's health is gathered in one block")
        event = self._event(name)
        tile, kept = self.tensor("the tile", tile), self._mask(mask)
        shape = self._shape({"the tile": tile, "the mask": kept})
        if tile.dtype.is_floating():
            wide = tl.float64 if tile.dtype.is_fp64() else tl.float32
        else:
            wide = tl.int64 if tile.dtype.is_int_signed() else tl.uint64
        shape = shape or (1,)
        site = self._site("write_health", event)._replace(
            fields=_native.health_fields(len(shape)), shape=shape, watched_type=wide.name
        )
        self._mark(site, kept, self._words(self.run(self._loggable(tile).to, wide)))

    def start_span(self, kind: str, name: Any) -> None:
        """Declares it in the scope of Triton's variables, so that it ends with its block."""
        site = self._site("span_start", self._event(name))
        site = site._replace(span=f"{site.file}:{site.line}:{self.node.col_offset} {site.event}")
        began: tuple[Any, ...] = ()
        if kind == "span_begin":
            began = self._mark_beginning(site)
        elif any(_loops_with("flatten")):
            raise ValueError(
                "Triton would start it during the previous turn of the loop with flatten=True;"
                " start it before that loop, since span_sum_write starts it again"
            )
        else:
            self._mark(site, None, [])
        self._generator.lscope[f"warplog {kind} {site.event}"] = _Span(site.span, began)

    def step_span(self, kind: str, body: str, name: Any) -> None:
        site, _ = self._span_site(kind, body, name)
        if body == "lap_begin" and any(_loops_with("flatten")[:1]):
            raise ValueError(
                "Triton overlaps the turns of a loop with flatten=True; use span_begin here, or"
                " begin the stretch in the inner loop"
            )
        self._mark(site, None, [])

    def write_span(self, kind: str, name: Any, values: dict[str, Any]) -> None:
        is_sum = kind == "span_sum"
        site, began = self._span_site(kind, "write_sum" if is_sum else "write_span", name)
        own = _native.span_fields(is_sum)
        tensors = self._tensors(values.items())
        for field, value in tensors:
            if shape_of(value):
                raise TypeError(f"{field} is a tile, and a span's values are scalars")
            if any(field == each for each, _, _ in own):
                raise ValueError(f"{field} is one of a span's own fields")
        flags = SPAN_FLAG | SUM_FLAG if is_sum else SPAN_FLAG
        site = site._replace(flags=flags, fields=own + _fields_of(tensors))
        self._log(site, None, tensors, began)

    def log_elements(
        self,
        event: str,
        level: int,
        kept: Any,
        values: Iterable[tuple[str, Any]],
        flags: int = 0,
        condition: str = "",
    ) -> None:
        tensors = self._tensors(values)
        shape = self._shape({**dict(tensors), "the mask": kept})
        fields = _fields_of(tensors) + ((("index", "int32", len(shape)),) if shape else ())
        site = self._site("write_elements", event)._replace(
            level=level, flags=flags, condition=condition, fields=fields, shape=shape
        )
        self._log(site, kept, tensors)

    # ---- Arguments ----

    def _event(self, event: Any) -> str:
        event = plain(event)
        if not isinstance(event, str):
            raise TypeError(f"its first argument is a name, as a string, not {_kind_of(event)}")
        if not event or "\0" in event:
            raise ValueError(f"{event!r} cannot be the name of an event")
        return event

    def tensor(self, name: str, value: Any) -> Any:
        value = plain(value)
        if isinstance(value, bool | int | float):
            return self.run(tl.core.to_tensor, value)
        if not isinstance(value, tl.tensor):
            raise TypeError(f"{name} must be a number, a pointer or a tile, not {_kind_of(value)}")
        if value.dtype.is_ptr() and value.dtype.element_ty.is_block():
            raise TypeError(f"{name} is a block pointer: log what it loads, or its offsets")
        return value

    def _tensors(self, values: Iterable[tuple[str, Any]]) -> list[tuple[str, Any]]:
        return [(name, self._loggable(self.tensor(name, value))) for name, value in values]

    def _mask(self, mask: Any) -> Any:
        return None if plain(mask) is None else self._truth("the mask", mask)

    def _truth(self, name: str, value: Any) -> Any:
        value = plain(value)
        if not isinstance(value, bool) and _kind_of(value) != "int1":
            raise TypeError(
                f"{name} must be boolean, not {_kind_of(value)}; values are given by keyword"
            )
        return self.tensor(name, value)

    def _loggable(self, value: Any) -> Any:
        """A log has no kind for fp8e4b15. A half has the same bias, and so the same bits.

        Triton's own conversion takes only tiles of four elements or more.
        """
        if value.dtype.name != "fp8e4b15":
            return value
        # The sign is extended to bit 15, and cleared from the highest bit of the exponent.
        signed = self.run(self.run(value.to, tl.int8, bitcast=True).to, tl.int32)
        bits = self.run(self.run(signed.__lshift__, 7).__and__, 0xBFFF)
        return self.run(self.run(bits.to, tl.int16).to, tl.float16, bitcast=True)

    def _shape(self, tensors: dict[str, Any]) -> tuple[int, ...]:
        """The shape that they all broadcast to."""
        shapes = {name: shape_of(x) for name, x in tensors.items() if x is not None}
        rank = max(map(len, shapes.values()), default=0)
        axes = list(zip(*((1,) * (rank - len(s)) + s for s in shapes.values()), strict=True))
        if any(len({1, *extents}) > 2 for extents in axes):
            listed = ", ".join(f"{name} is {list(s)}" for name, s in shapes.items() if s)
            raise ValueError(f"the shapes do not broadcast to one: {listed}")
        return tuple(map(max, axes))

    # ---- Marks ----

    def _site(self, body: str, event: str) -> Site:
        generator = self._generator
        function = generator.jit_fn.__name__
        file, first_line = generator.file_name, generator.begin_line + 1
        if origins := generator.jit_fn.__globals__.get(ORIGINS):
            # Inductor can number a kernel's name.
            function = function if function in origins else function.rpartition("_")[0]
            file, first_line = origins[function]
        line = first_line + self.node.lineno - 1
        return Site(body, event, file, line, function)

    def _span_site(self, kind: str, body: str, name: Any) -> tuple[Site, tuple[Any, ...]]:
        site = self._site(body, self._event(name))
        span = self._generator.lscope.get(f"warplog {kind} {site.event}")
        if span is None:
            raise ValueError(
                f'{kind}("{site.event}") must come before it, in this block or one around it'
            )
        return site._replace(span=span.name), span.began

    def bits(self, value: Any) -> Any:
        """The value's bits, as an unsigned integer of its size."""
        if value.dtype.is_ptr():
            return self.run(value.to, tl.uint64)
        if value.dtype.is_bool():
            return value
        return self.run(value.to, tl.dtype(f"uint{value.dtype.primitive_bitwidth}"), bitcast=True)

    def _words(self, value: Any) -> list[Any]:
        bits = self.bits(value)
        parts = [bits, self.run(bits.__rshift__, 32)] if bits.dtype == tl.uint64 else [bits]
        return [self.run(part.to, tl.uint32) for part in parts]

    def _index(self, shape: tuple[int, ...]) -> Any:
        """Each element's row-major index, from ranges that Triton can make in any layout."""
        index = self.tensor("", 0)
        for axis, shift in enumerate(_marks.index_shifts(shape)):
            along = self.run(self.run(tl.arange, 0, shape[axis]).__lshift__, shift)
            along = self.run(tl.expand_dims, along, [i for i in range(len(shape)) if i != axis])
            index = self.run(index.__or__, along)
        return index

    def _assembly(self, text: str, operands: list[Any], results: Any = tl.int32) -> Any:
        outputs = results if isinstance(results, tuple) else (results,)
        registers = [f"={_register_class(dtype)}" for dtype in outputs]
        constraints = ",".join(registers + [_register_class(each.dtype) for each in operands])
        return self.run(tl.inline_asm_elementwise, text, constraints, operands, results, False, 1)

    def _log(
        self, site: Site, kept: Any, tensors: list[tuple[str, Any]], began: tuple[Any, ...] = ()
    ) -> None:
        _ptx.describe(site)  # so that a refusal names this line
        self._mark(site, kept, [word for _, x in tensors for word in self._words(x)], began)

    def _mark(self, site: Site, kept: Any, words: list[Any], began: tuple[Any, ...] = ()) -> None:
        if is_dry_run.get():
            return
        needs_guard = predicates_loops(self._generator.builder.options) and not site.span
        with self._guard() if needs_guard else contextlib.nullcontext():
            marked = self._mark_elements(site, kept, words)
            self._assembly(_marks.site_mark(site, "$2 $3" if began else ""), [marked, *began])

    def _mark_beginning(self, site: Site) -> tuple[Any, ...]:
        """Gives values of Triton's own, since a pipelined loop can begin the next span first."""
        if is_dry_run.get():
            return ()
        marked = self._mark_elements(site, None, [])
        return tuple(self._assembly(_marks.site_mark(site, "$0 $1"), [marked], (tl.int64,) * 2))

    def _mark_elements(self, site: Site, kept: Any, words: list[Any]) -> Any:
        is_kept = self.tensor("", 1) if kept is None else self.run(kept.to, tl.uint32)
        operands = [self._index(site.shape), is_kept, *words]
        return self._assembly(_marks.element_mark(site, len(operands)), operands)

    @contextlib.contextmanager
    def _guard(self) -> Iterator[None]:
        """An `if` that always holds. Before 3.9, Triton can predicate that, and not assembly."""
        one = self.run(tl.inline_asm_elementwise, "mov.b32 $0, 1;", "=r", [], tl.int32, True, 1)
        holds = self.run(one.to, tl.int1)
        builder = self._generator.builder
        branch = builder.create_if_op([], holds.handle, False)
        after = builder.get_insertion_point()
        builder.set_insertion_point_to_start(branch.get_then_block())
        yield
        builder.restore_insertion_point(after)


def _fields_of(tensors: list[tuple[str, Any]]) -> tuple[Field, ...]:
    return tuple((name, "pointer" if x.dtype.is_ptr() else x.dtype.name, 0) for name, x in tensors)


def shape_of(value: Any) -> tuple[int, ...]:
    return tuple(int(plain(extent)) for extent in value.shape)


def users_keywords(keywords: dict[str, Any]) -> dict[str, Any]:
    """Triton 3.3 and 3.4 give a builtin their own context unasked."""
    return {name: x for name, x in keywords.items() if name not in ("_builder", "_semantic")}


def as_builtin(function: Callable[..., Any], stand_in: Callable[..., Any]) -> Any:
    """Has Triton call `stand_in` as it compiles, with its code generator as `_generator`."""
    signature = inspect.signature(stand_in)
    functools.update_wrapper(stand_in, function)
    vars(stand_in).update(__triton_builtin__=True, __signature__=signature, signature=signature)
    return stand_in


def builtin(
    function: Callable[Concatenate[Call, _Arguments], None],
) -> Callable[_Arguments, None]:
    """Makes a function of `warplog.triton` out of one that takes a Call first."""
    name = f"warplog.triton.{function.__name__}"
    signature = inspect.signature(function)

    def stand_in(*arguments: Any, _generator: Any = None, **keywords: Any) -> None:
        keywords = users_keywords(keywords)
        if _generator is None:
            return _refuse_unless_interpreted(name)
        call = Call(_generator)
        try:
            if obstacle := call.obstacle([*arguments, *keywords.values()]):
                raise ValueError(obstacle)
            _check_arguments(signature, call, *arguments, **keywords)
            return function(call, *arguments, **keywords)
        except (TypeError, ValueError) as fault:
            raise type(fault)(f"{name}: {fault}") from None

    made: Callable[_Arguments, None] = as_builtin(function, stand_in)
    return made


def _check_arguments(signature: inspect.Signature, /, *arguments: Any, **keywords: Any) -> None:
    try:
        signature.bind(*arguments, **keywords)
    except TypeError as fault:
        _, *parameters = (
            each.replace(annotation=each.empty) for each in signature.parameters.values()
        )
        raise TypeError(f"{fault}; it takes ({', '.join(map(str, parameters))})") from None


def _refuse_unless_interpreted(name: str) -> None:
    modules = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
    if "triton.runtime.interpreter" not in modules:
        raise TypeError(f"{name} can only be called inside a @triton.jit function")
    if _native.operations_are_logged(ON_CPU):
        raise _native.Error(f"{name} cannot log under TRITON_INTERPRET=1, and a log is open")
