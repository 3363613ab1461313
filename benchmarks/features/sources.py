"""Reading by path, against Polars' scan of the same files."""

import numpy as np
import polars as pl

import plmetrics as plm
from benchmarks.data import CACHE, Data
from benchmarks.job import cost

SMALL_FILES = 10_000
UNUSED_COLUMNS = 2000


def one_csv(frame, folder):
    frame.write_csv(folder / "all.csv")


def wide_csv(frame, folder):
    unused = np.random.default_rng(0).random((frame.height, UNUSED_COLUMNS)).round(3)
    frame.hstack(pl.DataFrame(unused)).write_csv(folder / "all.csv")


def small_csv(frame, folder):
    for index, rows in enumerate(frame.iter_slices(frame.height // SMALL_FILES)):
        rows.write_csv(folder / f"{index}.csv")


def small_parquet(frame, folder):
    for index, rows in enumerate(frame.iter_slices(frame.height // SMALL_FILES)):
        rows.write_parquet(folder / f"{index}.parquet")


def against_polars(name, data, write, scan, target):
    """A job on the files that `write` makes of the data, which are kept between runs."""

    def prepared(opened):
        def prepare(frame, data):
            folder = CACHE / f"{write.__name__}-{data.rows}-{data.key}"
            if not folder.exists():
                (draft := folder.with_suffix(".partial")).mkdir(exist_ok=True)
                write(frame.cast({"y": pl.Int8}), draft)
                draft.rename(folder)

            def run():
                table = plm.evaluate(opened(folder), "y", "s0", by=data.by)
                return table.collect()["roc_auc"].to_numpy()

            return run

        return prepare

    others = {f"`pl.{scan.__name__}`": prepared(scan)}
    return cost(name, data, prepared(str), others, target, prepares=True)


TALL, WIDE = Data(3_000_000, groups=100, key="string"), Data(20_000, prevalence=0.1)
SPREAD = Data(1_000_000, groups=100, key="string")
JOBS = [
    against_polars("CSV by path: 3 million rows", TALL, one_csv, pl.scan_csv, 1.5),
    against_polars("CSV by path: 2,000 unused columns", WIDE, wide_csv, pl.scan_csv, 1.5),
    against_polars("10,000 small CSV files", SPREAD, small_csv, pl.scan_csv, 2),
    against_polars("10,000 small Parquet files", SPREAD, small_parquet, pl.scan_parquet, 2),
]
