"""Compiles Triton kernels with sites, which needs no GPU: their code, cache keys and refusals."""

import inspect
import itertools
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import warplog

triton = pytest.importorskip("triton")
if not Path(warplog.__file__).with_name("triton.ptx").exists():
    pytest.skip("this build has no CUDA", allow_module_level=True)

import triton_kernels as kernels  # noqa: E402
from triton.backends.compiler import GPUTarget  # noqa: E402

import warplog.triton as wl  # noqa: E402

HEAD = """\
import triton, triton.language as tl
{imports}
@triton.jit
def add(a, b):
    {in_reduction}
    return a + b
@triton.jit
def kernel(X):
    i = tl.arange(0, 64)
    x = tl.load(X + i)
    {line}
"""
COMPILE = """
source = triton.compiler.ASTSource(kernel, {"X": "*fp32"})
ptx = triton.compile(source, target=triton.backends.compiler.GPUTarget("cuda", 90, 32)).asm["ptx"]
print("vprintf" in ptx, "warplog_detail_ring" in ptx)
"""
numbers = itertools.count()


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))


def compiled(kernel, types, *constants, arch=90, **options):
    names = list(inspect.signature(kernel.fn).parameters)
    signature = dict(itertools.zip_longest(names, types.split(), fillvalue="constexpr"))
    values = dict(zip(names[len(types.split()) :], constants, strict=True))
    aligned = {(i,): [["tt.divisibility", 16]] for i in range(len(types.split()))}
    source = triton.compiler.ASTSource(kernel, signature, values, aligned)
    return triton.compile(source, target=GPUTarget("cuda", arch, 32), options=options)


def source_with(line, imports="import warplog.triton as wl", in_reduction="pass"):
    return HEAD.format(line=line, imports=imports, in_reduction=in_reduction)


def kernel_with(line, **parts):
    path = Path(f"kernel{next(numbers)}.py").resolve()
    path.write_text(source_with(line, **parts))
    return runpy.run_path(str(path))["kernel"]


def python(text, **variables):
    Path("program.py").write_text(text)
    command = [sys.executable, "program.py"]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)


def sites_of(kernel):
    """Decodes the descriptions in a kernel's PTX, as docs/format.md gives them."""
    for table in re.findall(r"warplog_table_\d+\[\d+\] = {(.*)}", kernel.asm["ptx"]):
        content = bytes(map(int, table.split(",")))
        if b".py" in content:
            yield decode(iter(content))


def decode(content):
    def text():
        return bytes(itertools.takewhile(bool, content)).decode()

    def number():
        byte = next(content)
        return byte if byte < 128 else byte - 128 + 128 * number()

    def field():
        name, _, extents = text(), number(), [number() for _ in range(number())]
        type_name, kind, size, *_ = text(), *(number() for _ in range(5))
        return name, type_name + "".join(f"[{n}]" for n in extents), kind, size

    site = {name: text() for name in ("condition", "event", "file", "message")}
    site |= {name: number() for name in ("line", "level", "flags")}
    return site | {"fields": [field() for _ in range(number())], "function": text()}


@pytest.mark.parametrize(
    ("dtype", "described"),
    [
        ("bf16", ("bfloat16", 6, 2)),
        ("fp8e4nv", ("fp8_e4m3", 7, 1)),
        ("fp8e5", ("fp8_e5m2", 8, 1)),
        ("fp64", ("double", 5, 8)),
        ("u16", ("unsigned short", 4, 2)),
        ("i1", ("bool", 1, 1)),
    ],
)
def test_a_site_is_described_with_its_place_and_types(dtype, described):
    sites = list(sites_of(compiled(kernels.copy, f"*{dtype} *{dtype} i32", 128)))
    assert sorted((site["event"], site["level"]) for site in sites) == [
        ("loaded", 2),
        ("x", 2),
        ("x", 3),
    ]
    (site,) = (site for site in sites if site["event"] == "loaded")
    assert (site["file"], site["line"]) == (kernels.__file__, kernels.line_of("loaded"))
    assert site["function"] == "copy"
    assert site["fields"] == [
        ("i", "int", 3, 4),
        ("x", *described),
        ("at", "pointer", 11, 8),
        ("index", "int[1]", 3, 4),
    ]


def test_sites_in_other_functions_checks_and_spans_are_described():
    sites = {site["event"]: site for site in sites_of(compiled(kernels.scalars, "i32", 7))}
    for name in "called", "inlined":
        assert (sites[name]["function"], sites[name]["line"]) == (name, kernels.line_of(name))
    (check,) = sites_of(compiled(kernels.roots, "*fp32 *fp32 i32", 64))
    assert (check["event"], check["level"], check["flags"] & 8) == ("check", 4, 8)
    assert check["condition"] == "(x[:, None] >= 0)"
    spans = {site["event"]: site for site in sites_of(compiled(kernels.phases, "i32 i32"))}
    assert (spans["step"]["flags"] & 384, spans["waits"]["flags"] & 384) == (128, 384)
    names = [name for name, *_ in spans["step"]["fields"]]
    assert names == ["duration_ns", "sm", "cycles", "clock", "step", "half"]


@pytest.mark.parametrize("arch", [80, 90, 100])
def test_tensor_core_kernels_compile_with_no_call(arch):
    for kernel in (
        compiled(kernels.matmul, "*fp16 *fp16 *fp32 i32 i32 i32", 64, 64, 32, arch=arch),
        compiled(kernels.attention, "*bf16 *bf16 *bf16 *fp32 i32", 32, 64, 32, arch=arch),
    ):
        assert b"warplog_detail_ring_layout" in kernel.asm["cubin"]
        assert "cp.async" in kernel.asm["ptx"]  # so the loop is still pipelined
        assert not re.search(r"^\s*call", kernel.asm["ptx"], re.MULTILINE)


def test_an_fp8_of_another_bias_is_a_half_in_a_tile_of_any_size():
    (site,) = sites_of(compiled(kernels.foreign_fp8, "*u8", 2))
    assert site["fields"][0] == ("x", "half", 5, 2)


def test_a_program_of_two_blocks_is_known_by_its_cluster():
    assert "%nclusterid" in compiled(kernels.clustered, "*fp32", num_ctas=2).asm["ptx"]


def test_branches_that_log_the_same_tile_keep_their_sites():
    events = [site["event"] for site in sites_of(compiled(kernels.branches, "*fp32 i32"))]
    assert sorted(events) == ["all", "all", "first", "others", "step"]


@pytest.mark.parametrize("arch", [90, 100])
def test_sites_compile_in_the_early_stages_of_a_pipelined_loop(arch):
    kernel = compiled(kernels.paged_product, "*fp16 *i32 *fp32 i32 i32", arch == 90, arch=arch)
    assert {site["event"] for site in sites_of(kernel)} >= {"check", "step"}


def test_a_span_that_the_pipeliner_cannot_take_is_named_as_the_cause():
    if not triton.__version__.startswith("3.6"):
        pytest.skip("which loops fail depends on Triton's version")
    kernel = kernel_with("""tile, total = X + i[:, None] * 64 + i, tl.zeros((64, 64), tl.float32)
    for k in range(9):
        wl.span_begin("dot")
        total = tl.dot(tl.load(tile + k * 4096), tl.load(tile - k * 4096), total)
        wl.span_end("dot")
    tl.store(tile, total)""")
    with pytest.raises(RuntimeError, match="Put the span around the loop"):
        compiled(kernel, "*fp32", arch=100)


def test_a_kernel_with_no_site_is_left_alone_and_keeps_its_key():
    ending = "print(kernel.cache_key)" + COMPILE + "print(len(ptx))"
    alone, beside = (
        python(
            source_with("tl.store(X + i, -x)", imports) + ending, TRITON_ALWAYS_COMPILE="1"
        ).stdout
        for imports in ("", "import warplog.triton")
    )
    assert "False False" in alone
    assert alone == beside


def test_the_cache_tells_apart_the_same_kernel_in_two_files():
    twins = [kernel_with('wl.info("x", x=x)') for _ in range(2)]
    for kernel in twins:
        (site,) = sites_of(compiled(kernel, "*fp32"))
        assert site["file"] == kernel.fn.__code__.co_filename


@pytest.mark.parametrize("line", ['tl.device_print("x", x)', 'print("x", x)'])
def test_the_cache_tells_a_print_from_one_that_goes_to_the_log(line):
    redirect = """import os, sys, warplog._triton_print
if os.environ["LOGS"]: warplog._triton_print.redirect()
assert "triton" not in sys.modules
"""
    program = redirect + source_with(line, "") + COMPILE
    outputs = [python(program, LOGS=logs).stdout for logs in ("", "1", "")]
    assert outputs == ["True False\n", "False True\n", "True False\n"]


def test_a_print_that_cannot_be_a_site_still_prints():
    imports = "import warplog._triton_print; warplog._triton_print.redirect()"
    program = source_with("tl.store(X, tl.reduce(x, 0, add))", imports, 'print("a", a)')
    assert python(program + COMPILE).stdout == "True False\n"


def refusal(kernel, **options):
    with pytest.raises(triton.CompilationError) as raised:
        compiled(kernel, "*fp32", **options)
    error, texts = raised.value, []
    while error:
        texts.append(str(error))
        error = error.__cause__
    return "\n".join(texts)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("wl.info(x)", "info: its first argument is a name, as a string, not fp32"),
        ('wl.info("")', "'' cannot be the name of an event"),
        ('wl.info("e", x)', "the mask must be boolean, not fp32; values are given by keyword"),
        (
            'wl.info("e", i < 3, x)',
            "too many positional arguments; it takes (event, mask=None, **values)",
        ),
        ('wl.warn("e", name="text")', "name must be a number, a pointer or a tile, not str"),
        ('wl.warn("e", pair=(x, x))', "pair must be a number, a pointer or a tile, not tuple"),
        ('wl.info("e", x=x, j=tl.arange(0, 8))', "do not broadcast to one: x is [64], j is [8]"),
        ("wl.check(x)", "check: the condition must be boolean, not fp32"),
        ("wl.check(None)", "check: the condition must be boolean, not NoneType"),
        ("wl.check(x > 0, tl.arange(0, 8) > 0)", "the condition is [64], the mask is [8]"),
        ('wl.watch("e")', "missing a required argument: 'tile'"),
        ('wl.span_end("s")', 'span_begin("s") must come before it'),
        ('wl.span_begin("s"); wl.span_sum_end("s")', 'span_sum("s") must come before it'),
        (
            'for _ in range(9): wl.span_begin("s")\n    wl.span_end("s")',
            "in this block or one around",
        ),
        (
            'wl.span_begin("s"); wl.span_end("s", x=x)',
            "x is a tile, and a span's values are scalars",
        ),
        (
            'wl.span_sum("s"); wl.span_sum_write("s", count=1)',
            "count is one of a span's own fields",
        ),
        ('for _ in tl.range(9, flatten=True): wl.span_sum("s")', "start it before that loop"),
        (
            'wl.span_sum("s")\n    for _ in tl.range(9, flatten=True): wl.span_sum_begin("s")',
            "use span_begin here",
        ),
        pytest.param(
            f'wl.info("e", {", ".join(f"x{i}=x" for i in range(64))})',
            "a record has at most 64 fields, and this has 65",
            id="too many",
        ),
    ],
)
def test_misuse_is_refused_with_its_cause(line, message):
    assert message in refusal(kernel_with(line))


def test_places_that_cannot_log_are_refused():
    in_reduction = kernel_with("tl.reduce(x, 0, add)", in_reduction='wl.info("a", a=a)')
    assert "such as a reduction's, cannot log" in refusal(in_reduction)
    assert "needs num_ctas=1" in refusal(kernel_with('wl.watch("x", 1.0)'), num_ctas=2)
    assert "only scalars and spans" in refusal(kernel_with('wl.info("e", i < 3)'), num_ctas=2)
    assert "sm_80 or later, and the target is sm75" in refusal(kernel_with('wl.info("e")'), arch=75)
    with pytest.raises(TypeError, match=r"warplog\.triton\.info can only be called inside"):
        wl.info("e", x=1)


def test_the_hosts_watch_in_a_kernel_is_told_from_tritons():
    with pytest.raises(TypeError, match=r"is for the host.* call warplog\.triton\.watch"):
        compiled(kernel_with('warplog.watch("x", x)', imports="import warplog"), "*fp32")


def test_gluon_is_refused():
    gluon = pytest.importorskip("triton.experimental.gluon._runtime")
    kernel = gluon.jit(kernels.inlined.fn)
    source = gluon.GluonASTSource(kernel, {"step": "i32"})
    with pytest.raises(triton.CompilationError, match="Gluon kernels are not supported"):
        triton.compile(source, target=GPUTarget("cuda", 90, 32))


def test_specialized_warps_are_refused():
    if "warp_specialize" not in inspect.signature(triton.language.range).parameters:
        pytest.skip("this Triton has no warp_specialize")
    kernel = kernel_with('for k in tl.range(9, warp_specialize=True): wl.info("k", k=k)')
    assert "hands to other warps cannot log" in refusal(kernel)


def test_the_interpreter_runs_a_kernel_unless_a_log_would_miss_its_records():
    program = """import triton, triton.language as tl, warplog, warplog.triton as wl
@triton.jit
def bare():
    wl.info("x", x=tl.arange(0, 4))
bare[(1,)]()
print("ran")
with warplog.capture("run.wlog"):
    bare[(1,)]()
"""
    result = python(program, TRITON_INTERPRET="1")
    assert result.stdout == "ran\n"
    assert "cannot log under TRITON_INTERPRET=1, and a log is open" in result.stderr


def test_an_old_triton_is_refused():
    Path("triton.py").write_text('__version__ = "3.2.0"')
    refused = python("import warplog.triton")
    assert "needs Triton 3.3 or later, and this is 3.2.0" in refused.stderr
    warned = python("import warplog._triton_print as prints; prints.redirect(); import triton")
    assert warned.returncode == 0
    assert "tl.device_print does not go to the log" in warned.stderr
