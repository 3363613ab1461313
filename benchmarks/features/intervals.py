"""Clustered intervals, and the paired bootstrap."""

from functools import partial

import polars as pl

import plmetrics as plm
from benchmarks.data import Data
from benchmarks.job import cost


def areas(source, data, cluster):
    """Give the rows a million clusters, in no order, and return the call to time."""
    rows = source.with_columns(customer=pl.col("s0").hash() % 1_000_000)

    def call():
        plm.evaluate(rows, "y", "s0", ci=0.95, cluster=cluster)

    return call


def bootstrap(source, data, verb):
    verb(source, "y", data.names, metrics="roc_auc", ci=0.95, ci_method="bootstrap")


JOBS = [
    cost(
        "both areas with intervals, a million clusters",
        Data(),
        partial(areas, cluster="customer"),
        {"no clusters": partial(areas, cluster=None)},
        5,
        prepares=True,
    ),
    cost(
        "compare by 1,000 resamples, 200,000 rows",
        Data(200_000, models=2),
        partial(bootstrap, verb=plm.compare),
        {"evaluate": partial(bootstrap, verb=plm.evaluate)},
        8,
    ),
]
