"""The rows of bench/support/table.h, for benchmarks in Python."""

import importlib.util
import json
import sys

AS_JSON = "--json" in sys.argv
RATES = ("M/s", "GB/s")


def begin() -> None:
    if not AS_JSON:
        heads = f"{'warplog':>10} {'baseline':>10} {'ratio':>8} {'floor':>10}"
        print(f"{'':52} {'unit':6} {heads}  against")


def row(name: str, unit: str, warplog: float, against: str = "", baseline: float = 0) -> None:
    figures = {"warplog": warplog}
    if against:
        figures["baseline"] = baseline
        figures["ratio"] = warplog / baseline if unit in RATES else baseline / warplog
    if AS_JSON:
        line = json.dumps(
            {"name": name, "unit": unit, **figures, **({"against": against} if against else {})}
        )
    else:
        cells = zip(figures.values(), (10, 10, 8), strict=False)
        line = f"{name:52} {unit:6} {' '.join(f'{x:{n}.4g}' for x, n in cells):41}  {against}"
    print(line.rstrip(), flush=True)


def need_torch_on_gpu(*other_modules: str) -> None:
    """Otherwise the benchmark is skipped."""
    has_all = all(map(importlib.util.find_spec, ("torch", *other_modules)))
    if not has_all or not importlib.import_module("torch").cuda.is_available():
        print(f"skipped {sys.argv[0]}: it needs PyTorch and a GPU", file=sys.stderr)
        sys.exit(77)


def require(right: object, what: str) -> None:
    if not right:
        sys.exit(f"wrong: {what}")
