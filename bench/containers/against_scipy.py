"""Set SciPy's times on one core beside those of bench_containers.

Usage: python3 against_scipy.py build/bench/bench_containers [FILE.mtx...]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import numpy as np  # noqa: E402
import scipy  # type: ignore  # noqa: E402

ITERATIONS = 20


def best_us(call: Callable[[], object], repeat: int) -> float:
    return 1e6 * min(timeit.repeat(call, timer=time.process_time, number=1, repeat=repeat))


def write_matrices(folder: Path) -> list[Path]:
    line = scipy.sparse.diags_array([-1 / 3, 2 / 3, -1 / 3], offsets=[-1, 0, 1], shape=(1000, 1000))
    scattered = scipy.sparse.random_array((300_000, 300_000), density=8 / 300_000, rng=1)
    scattered = scattered + scattered.T + scipy.sparse.diags_array(np.linspace(30, 3e4, 300_000))
    matrices = {"poisson": scipy.sparse.kronsum(line, line), "scattered": scattered}
    for name, matrix in matrices.items():
        scipy.io.mmwrite(folder / f"{name}.mtx", matrix.tocsc(), symmetry="general")
    return [folder / f"{name}.mtx" for name in matrices]


def compare(program: str, path: Path) -> None:
    def read() -> scipy.sparse.csr_array:
        return scipy.sparse.csr_array(scipy.io.mmread(path, spmatrix=False))

    a = read()
    x = 1 + np.arange(a.shape[0]) % 7 / 8
    turned, repeat = a.T, 15 + 3_000_000 // (a.nnz + 1000)
    solve_us = best_us(
        lambda: scipy.sparse.linalg.cg(a, x, rtol=0, maxiter=ITERATIONS), repeat // 5
    )
    theirs = {
        "read": path.stat().st_size / best_us(read, 3),
        "spmv": best_us(lambda: a @ x, repeat),
        "transposed": best_us(lambda: turned @ x, repeat),
        "cg iteration": solve_us / ITERATIONS,
    }
    printed = subprocess.run([program, "--json", path], check=True, capture_output=True, text=True)
    rows = {row["name"]: row for row in map(json.loads, printed.stdout.splitlines())}
    for what, figure in theirs.items():
        for how in [""] if what == "read" else ["", "traced "]:
            row = rows[f"CPU {how}{what} {path.name}"]
            ratio = row["warplog"] / figure if what == "read" else figure / row["warplog"]
            ours = f"{row['warplog']:10.1f} {row['unit']:5}"
            print(f"{row['name']:40} {ours} SciPy {figure:10.1f} {ratio:6.2f}x")


def main(arguments: list[str]) -> None:
    if not arguments:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        for path in [*write_matrices(Path(folder)), *map(Path, arguments[1:])]:
            compare(arguments[0], path)


if __name__ == "__main__":
    main(sys.argv[1:])
