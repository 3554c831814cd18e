"""The marks that a site leaves in a kernel, as inline assembly, for _ptx.py to replace.

Triton repeats inline assembly for each element that a thread holds, and decides late how many
those are. So a site leaves two marks. The first takes an element's index, mask and words. The
second depends on the first, so its copies follow all of those, and it carries the site. Neither is
valid PTX, so a mark that is not replaced fails the compilation.
"""

import json
import math
import re
import zlib
from typing import NamedTuple

DEBUG, INFO, WARN, ERROR = range(1, 5)
CHECK_FLAG, SPAN_FLAG, SUM_FLAG = 8, 128, 256  # as descriptor.h has them

Field = tuple[str, str, int]  # a name, Triton's name of the type, and an array's length or 0


class Site(NamedTuple):
    body: str  # of src/triton/writers.cu, which does its work
    event: str
    file: str
    line: int
    function: str
    level: int = INFO
    flags: int = 0
    condition: str = ""
    fields: tuple[Field, ...] = ()
    shape: tuple[int, ...] = ()
    watched_type: str = ""
    span: str = ""  # tells the registers of one span from those of others


MARK = re.compile(
    r"warplog\.(?:element \d+, %\w+, (?P<words>[^;]+)|site (?P<site>\w+)(?P<began>[^;]*));"
)


def index_shifts(shape: tuple[int, ...]) -> list[int]:
    """Where each axis lies in a row-major index. A tile's extents are powers of two."""
    return [math.prod(shape[axis + 1 :]).bit_length() - 1 for axis in range(len(shape))]


def element_mark(site: Site, words: int) -> str:
    """The checksum keeps LLVM from merging two sites' marks, as it would those of if and else."""
    checksum = zlib.crc32(json.dumps(site).encode())
    return f"warplog.element {checksum}, {', '.join(f'${i}' for i in range(1 + words))};"


def site_mark(site: Site, began: str = "") -> str:
    """`began` names the operands that hold the time and the clock of a span's beginning."""
    return f"warplog.site {json.dumps(site).encode().hex()} {began};"


def site_of(text: str) -> Site:
    site = Site(*json.loads(bytes.fromhex(text)))
    fields = tuple((name, dtype, length) for name, dtype, length in site.fields)
    return site._replace(fields=fields, shape=tuple(site.shape))
