"""Asks of many ranks' logs at once: which arrays held a NaN or an infinity, on how many ranks?

python bad_ranks.py run.*.wlog
"""

import argparse

import dask.dataframe
import pandas
import pyarrow
from distributed import Client, LocalCluster

import warplog

COLUMNS = {"array": "string[pyarrow]", "rank": "int64", "step": "Int64", "bad": "int64"}
EMPTY = pandas.DataFrame(columns=[*COLUMNS]).astype(COLUMNS)


def read_rank(path: str) -> pandas.DataFrame:
    """One partition. A log that is not whole raises here, and so fails the query."""
    if "op" not in warplog.read(path).events:
        return EMPTY
    records = warplog.read(path, "op", where="output.nan_count + output.inf_count > 0")
    table = pyarrow.table(records).flatten()
    frame = pandas.DataFrame(
        {
            "array": table["output.name"].to_pandas(),
            "rank": table["rank"].to_pandas(),
            "step": table["scope.step"].to_pandas() if "scope.step" in table.schema.names else None,
            "bad": table["output.nan_count"].to_numpy() + table["output.inf_count"].to_numpy(),
        }
    )
    return frame.astype(COLUMNS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", help="as the workers see them")
    parser.add_argument("--scheduler", help="a Dask cluster's address, in place of local workers")
    parser.add_argument("--workers", type=int, default=4)
    given = parser.parse_args()

    cluster = given.scheduler or LocalCluster(
        n_workers=given.workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with Client(cluster):
        records = dask.dataframe.from_map(read_rank, given.paths, meta=EMPTY)
        by_rank = records.groupby(["array", "rank"]).agg({"step": "min", "bad": "sum"}).compute()
    if not given.scheduler:
        cluster.close()
    summary = by_rank.reset_index().groupby("array")
    print(
        summary.agg(
            ranks=("rank", "size"),
            lowest_rank=("rank", "min"),
            first_step=("step", "min"),
            bad_elements=("bad", "sum"),
        ).to_string()
    )


if __name__ == "__main__":
    main()
