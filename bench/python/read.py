"""Records a second of CPU time, from a log into each engine. It needs python_subject on PATH."""

import importlib
import importlib.util
import subprocess
import tempfile
import time
from collections.abc import Callable
from typing import Any

import pyarrow
import pyarrow.compute
import pyarrow.parquet
import table

import warplog

RECORDS = 1 << 23


def add_up(batches: Any) -> int:
    return sum(pyarrow.compute.sum(batch["i"]).as_py() or 0 for batch in batches)


ENGINES: dict[str, Callable[[Any, warplog.Records], int]] = {
    "pyarrow": lambda _, records: add_up([pyarrow.table(records)]),
    "polars": lambda polars, records: polars.DataFrame(records)["i"].cast(polars.Int64).sum(),
    "pandas": lambda pandas, records: pandas.DataFrame.from_arrow(records)["i"].sum(),
    "duckdb": lambda duckdb, records: duckdb.from_arrow(records).sum("i").fetchall()[0][0],
}


def rate(work: Callable[[], int], expected: int = RECORDS * (RECORDS - 1) // 2) -> float:
    best = float("inf")
    for _ in range(3):
        start = time.process_time()
        table.require(work() == expected, "the sum of i")
        best = min(best, time.process_time() - start)
    return RECORDS / best / 1e6


def measure(log: str, parquet: str) -> None:
    pyarrow.parquet.write_table(pyarrow.table(warplog.read(log)), parquet, compression="zstd")
    peer = rate(lambda: add_up(pyarrow.parquet.ParquetFile(parquet).iter_batches()))
    streamed = rate(lambda: add_up(warplog.read(log, "step")))
    table.row("read, batch by batch", "M/s", streamed, "the same columns from Parquet", peer)
    chosen = rate(lambda: add_up(warplog.read(log, where="i < 1000")), 499500)
    table.row("read, with a selective where", "M/s", chosen)
    for name, engine in ENGINES.items():
        if importlib.util.find_spec(name):
            module = importlib.import_module(name)
            whole = rate(lambda: engine(module, warplog.read(log, "step")))  # noqa: B023
            table.row(f"read into {name}", "M/s", whole)


with tempfile.TemporaryDirectory() as folder:
    table.begin()
    subprocess.run(["python_subject", "steps", f"{folder}/run.wlog", str(RECORDS)], check=True)
    measure(f"{folder}/run.wlog", f"{folder}/run.parquet")
