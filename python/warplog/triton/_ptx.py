"""Replaces the marks in a kernel's PTX with the bodies that src/triton/writers.cu compiles to."""

import functools
import math
import os
import re
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from .. import _native
from .._compiling import PREFIX
from ._marks import MARK, WARN, Site, index_shifts, site_of

SHARED_BYTES_PER_WARP = 128
QUICK_TALLY = "index", "count", "min", "max", "squares", "digest"
SPAN_STATE = "began_ns", "began_clock", "lap_began", "total", "count"

_FUNCTION_START = re.compile(r"^(?:\.\w+\s+)?\.(?:entry|func)\b[^{;]*\{", re.MULTILINE)

Given = dict[str, int | str]  # what a body needs, by name


@functools.cache
def writers() -> str:
    """The PTX of writers.cu, or "" in a build without CUDA."""
    path = os.path.join(PREFIX, "triton.ptx")
    if not os.path.exists(path):
        return ""
    with open(path) as file:
        return file.read()


@functools.cache
def _body(name: str) -> str:
    entry = writers().split(f".entry warplog_{name}(")[1].split(".entry")[0]
    body = entry[entry.index("{") + 1 : entry.rindex("}")]
    return body.replace("ret;", "bra warplog_return;")


def describe(site: Site) -> tuple[int, bytes]:
    """A site's key and description."""
    place = os.fsencode(site.file), site.function, site.line
    return _native.describe_site(
        site.event, *place, site.level, site.flags, site.condition, site.fields
    )


def _paste(name: str, given: Given) -> str:
    """A body, in a scope of its own."""
    body = re.sub(r"warplog_given_(\w+)", lambda needed: str(given[needed[1]]), _body(name))
    return f"{{{body}\nwarplog_return:\n}}"


def _skippable(lines: list[str]) -> str:
    return "\n".join(["{", *lines, "warplog_skip:", "}"])


def _skip_unless(name: str, given: Given) -> str:
    """Goes to the end of the nearest `_skippable`, unless a body gives back that it is wanted."""
    return f"""{{
        .reg .b64 warplog_is_wanted;
        .reg .pred warplog_skips;
        {_paste(name, given | {"is_wanted": "warplog_is_wanted"})}
        setp.eq.u64 warplog_skips, warplog_is_wanted, 0;
        @warplog_skips bra.uni warplog_skip;
    }}"""


class _Element(NamedTuple):
    """The registers of one element that a thread holds."""

    tile_index: str
    is_kept: str
    words: list[str]


class _Splicer:
    """Works through one module."""

    def __init__(self, options: Any, metadata: dict[str, Any]) -> None:
        self._warps: int = options.num_warps
        self._blocks: int = options.num_ctas
        self._metadata = metadata
        self._shared_offset = math.ceil(metadata["shared"] / 16) * 16
        self._tables: dict[bytes, str] = {}
        self._elements: list[_Element] = []  # since the last site
        self._copies_left = 0  # of the last site's mark
        self._registers = 0
        self._local_bytes = 0  # of the current function
        self._spans: dict[str, int] = {}  # the same

    def _table(self, content: bytes) -> str:
        """The name of an array in global memory."""
        return self._tables.setdefault(content, f"warplog_table_{len(self._tables)}")

    def _given_site(self, site: Site, prefix: str = "site_") -> Given:
        key, description = describe(site)
        given: Given = {
            "key": hex(key),
            "description": self._table(description),
            "description_bytes": len(description),
            "level": site.level,
            "flags": site.flags,
        }
        return {prefix + name: value for name, value in given.items()}

    def _keep_element(self, operands: list[str]) -> str:
        """Copies them, since the compiler may use their registers again before the site's mark."""
        copies = [f"warplog_copy_{self._registers + i}" for i in range(len(operands))]
        self._registers += len(operands)
        self._elements.append(_Element(copies[0], copies[1], copies[2:]))
        moves = zip(copies, operands, strict=True)
        return "\n".join(f".reg .b32 {copy}; mov.b32 {copy}, {each};" for copy, each in moves)

    def _gather_mask(self) -> tuple[list[str], list[str]]:
        """The code that packs the elements' mask into words, and those."""
        words = [f"warplog_mask_{i}" for i in range(math.ceil(len(self._elements) / 32))]
        lines = [f".reg .b32 {word}; mov.b32 {word}, 0;" for word in words]
        for number, element in enumerate(self._elements):
            word = words[number // 32]
            lines.append(f"mad.lo.u32 {word}, {element.is_kept}, {1 << number % 32}, {word};")
        return lines, words

    def _store(self, registers: list[str], offset: int) -> list[str]:
        """The code that puts words in local memory, which all of a function's sites share."""
        self._local_bytes = max(self._local_bytes, offset + 4 * len(registers))
        places = (f"[warplog_local+{offset + 4 * i}]" for i in range(len(registers)))
        return [f"st.local.b32 {at}, {word};" for at, word in zip(places, registers, strict=True)]

    def _locate_elements(self) -> tuple[list[str], list[str]]:
        """The code that sets warplog_thread and the `indices` of a tile_share, and those."""
        indices = [element.tile_index for element in self._elements]
        changes = [f"warplog_change_{i}" for i in range(len(indices).bit_length() - 1)]
        lines = [
            f".reg .b32 {change}; xor.b32 {change}, {indices[(1 << i) - 1]}, {indices[1 << i]};"
            for i, change in enumerate(changes)
        ]
        lines.append(".reg .b32 warplog_thread; mov.u32 warplog_thread, %tid.x;")
        if self._blocks > 1:
            lines.append(".reg .b32 warplog_block; mov.u32 warplog_block, %cluster_ctarank;")
            lines.append("mad.lo.u32 warplog_thread, warplog_block, 1024, warplog_thread;")
        return lines, [indices[0], *changes]

    def _stash(self, site: Site, mask: list[str], indices: list[str]) -> tuple[list[str], Given]:
        """The code that lays out a tile_share, and its members."""
        words = [word for element in self._elements for word in element.words]
        lines: list[str] = []
        given: Given = {}
        offset = 0
        for name, registers in ("words", words), ("mask", mask), ("indices", indices):
            given[name] = f"warplog_local+{offset}"
            lines += self._store(registers, offset)
            offset += 4 * len(registers)

        axes = zip(index_shifts(site.shape), site.shape, strict=True)
        table = b"".join(struct.pack("<2I", shift, extent - 1) for shift, extent in axes)
        given["elements"] = len(self._elements)
        given["element_words"] = len(self._elements[0].words)
        given["holder"] = "warplog_thread"
        given["rank"] = len(site.shape)
        given["axes"] = self._table(table)
        return lines, given

    def _write_elements(self, site: Site) -> list[str]:
        gathering, mask = self._gather_mask()
        locating, indices = self._locate_elements()
        stashing, share = self._stash(site, mask, indices)
        given = self._given_site(site) | share
        return [
            _skip_unless("wants_elements", given),
            *gathering,
            ".reg .b32 warplog_any; mov.b32 warplog_any, 0;",
            *(f"or.b32 warplog_any, warplog_any, {word};" for word in mask),
            _skip_unless("keeps_any", {"keeps_any": "warplog_any"}),
            *locating,
            *stashing,
            _paste("write_elements", given),
        ]

    def _tally_floats(self, given: Given, indices: list[str]) -> Iterator[str]:
        for number, element in enumerate(self._elements):
            change = indices[(number & -number).bit_length()]
            own: Given = {"change": change, "is_kept": element.is_kept, "word": element.words[0]}
            yield _paste("tally_float", given | own | {"number": number})

    def _write_health(self, site: Site) -> list[str]:
        gathering, mask = self._gather_mask()
        locating, indices = self._locate_elements()
        stashing, given = self._stash(site, mask, indices)
        given |= self._given_site(site) | self._given_site(site._replace(level=WARN), "bad_site_")
        given |= {part: f"warplog_tally_{part}" for part in QUICK_TALLY}
        given["is_float"] = int(site.watched_type == "fp32")
        given["is_integer"] = int("int" in site.watched_type)
        given["is_signed"] = int(site.watched_type == "int64")
        given["threads"] = 32 * self._warps
        given["shared"] = f"warplog_shared_memory+{self._shared_offset}"
        self._metadata["shared"] = self._shared_offset + self._warps * SHARED_BYTES_PER_WARP
        return [
            _skip_unless("wants_health", given),
            *locating,
            *(f".reg .b64 {given[part]};" for part in QUICK_TALLY),
            _paste("tally_start", given),
            *(self._tally_floats(given, indices) if given["is_float"] else ()),
            _skippable([_skip_unless("needs_share", given), *gathering, *stashing]),
            _paste("write_health", given),
        ]

    def _time(self, site: Site, began: list[str]) -> list[str]:
        """Any of a span's steps. `began` has Triton's registers for the first of its state."""
        number = self._spans.setdefault(site.span, len(self._spans))
        given: Given = {part: f"warplog_span_{number}_{part}" for part in SPAN_STATE}
        handed = list(zip(given.values(), began, strict=False))
        if not site.flags:
            return [_paste(site.body, given), *(f"mov.b64 {its}, {own};" for own, its in handed)]
        (words,) = (element.words for element in self._elements)
        given |= self._given_site(site) | {"words": "warplog_local", "element_words": len(words)}
        taking = [f"mov.b64 {own}, {its};" for own, its in handed]
        return [*taking, *self._store(words, 0), _paste(site.body, given)]

    def _code(self, site: Site, began: list[str]) -> str:
        writers = {"write_elements": self._write_elements, "write_health": self._write_health}
        return _skippable(self._time(site, began) if site.span else writers[site.body](site))

    def _replace(self, mark: re.Match[str]) -> str:
        if mark["words"] and not self._copies_left:
            return self._keep_element(mark["words"].split(", "))
        if mark["site"] and self._copies_left:
            self._copies_left -= 1
            return ""
        if mark["words"] or len(self._elements).bit_count() != 1:
            raise _native.Error("warplog.triton: Triton has moved the parts of a site apart")
        code = self._code(site_of(mark["site"]), mark["began"].split())
        self._copies_left = len(self._elements) - 1
        self._elements = []
        # With several blocks to a program, the program id is the cluster's.
        return re.sub(r"%(n?)ctaid\b", r"%\1clusterid", code) if self._blocks > 1 else code

    def _splice_function(self, text: str) -> str:
        if not MARK.search(text):
            return text
        self._local_bytes = 4
        self._spans = {}
        text = MARK.sub(self._replace, text)
        lines = [f".local .align 16 .b8 warplog_local[{self._local_bytes}];"]
        for number in self._spans.values():
            lines += [f".reg .b64 warplog_span_{number}_{part};" for part in SPAN_STATE]
        return "\n".join(["", *lines, text])

    def _declarations(self) -> str:
        lines = re.findall(r"^(?:\.visible )?\.const .*;", writers(), re.MULTILINE)
        # Every array of dynamic shared memory starts at the same place.
        lines.append(".extern .shared .align 16 .b8 warplog_shared_memory[];")
        for content, name in self._tables.items():
            padded = content + bytes(4 - len(content) % 4)
            values = ", ".join(map(str, padded))
            lines.append(f".global .align 8 .b8 {name}[{len(padded)}] = {{{values}}};")
        return "\n".join(lines)

    def splice(self, ptx: str) -> str:
        starts = [match.end() for match in _FUNCTION_START.finditer(ptx)]
        parts = zip(starts, [*starts[1:], len(ptx)], strict=True)
        functions = "".join(self._splice_function(ptx[start:end]) for start, end in parts)
        head, size, rest = ptx[: starts[0]].partition(".address_size 64")
        return f"{head}{size}\n{self._declarations()}{rest}{functions}"


def splice(ptx: str, options: Any, metadata: dict[str, Any]) -> str:
    """A kernel's PTX with working sites. It adds their shared memory to `metadata`."""
    return _Splicer(options, metadata).splice(ptx) if MARK.search(ptx) else ptx
