"""Weak slices, and the subgroup AUCs of `fairness`.

To time pysubgroup, set PYSUBGROUP_PYTHON to a Python that has it.
"""

import os
import subprocess
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import plmetrics as plm
from benchmarks.data import Data
from benchmarks.job import Job, cost

FEATURES = pl.selectors.starts_with("feature")
PYSUBGROUP_PYTHON = os.environ.get("PYSUBGROUP_PYTHON")


class Work(ExitStack):
    """A prepared call, and whatever must be closed after it."""

    def __init__(self, call=None):
        super().__init__()
        self.call = call

    def __call__(self):
        self.call()


def with_features(rows, categories, numbers):
    """Add features of five values and normal ones, and weaken the scores where two values meet."""
    rng, values = np.random.default_rng(1), pl.Series(list("abcde"))
    features = [values.gather(rng.integers(0, 5, rows.height)) for _ in range(categories)]
    features += [pl.Series(rng.normal(size=rows.height)) for _ in range(numbers)]
    rows = rows.with_columns(x.alias(f"feature{index}") for index, x in enumerate(features))
    weak = pl.col("y") & (pl.col("feature0") == "a") & (pl.col("feature1") == "b")
    return rows.with_columns(s0=pl.when(weak).then(pl.col("s0") / 2).otherwise("s0"))


def weak_slices(source, data, *, categories, numbers=0):
    rows = with_features(source, categories, numbers)
    return Work(lambda: plm.weak_slices(rows, "y", "s0", features=FEATURES))


def evaluate(source, data):
    return Work(lambda: plm.evaluate(source, "y", "s0"))


def pysubgroup(source, data):
    work = Work()
    path = Path(work.enter_context(tempfile.TemporaryDirectory())) / "rows.csv"
    with_features(source, 10, 0).write_csv(path)
    command = [PYSUBGROUP_PYTHON, Path(__file__).parent.parent / "peer_pysubgroup.py", path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    peer = work.enter_context(subprocess.Popen(command, **pipes))
    peer.stdout.readline()

    def search():
        print(file=peer.stdin, flush=True)
        if not peer.stdout.readline():
            raise RuntimeError("pysubgroup failed")

    work.call = search
    return work


def audit(source, data, metrics=None):
    plm.fairness(source, "y", "s0", sensitive="race", threshold=0.5, metrics=metrics)


JOBS = [
    Job(
        "weak_slices: 100,000 rows, 10 features of 5 values",
        Data(100_000, prevalence=0.1),
        partial(weak_slices, categories=10),
        {"pysubgroup": pysubgroup} if PYSUBGROUP_PYTHON else {},
        300,
        prepares=True,
    ),
    cost(
        "weak_slices: 1 million rows, 10 categories and 15 numbers",
        Data(1_000_000, prevalence=0.1),
        partial(weak_slices, categories=10, numbers=15),
        {"evaluate": evaluate},
        200,
        prepares=True,
    ),
    cost(
        "fairness: bpsn_auc and bnsp_auc, 10 million rows",
        Data(sensitive=True),
        partial(audit, metrics=["bpsn_auc", "bnsp_auc"]),
        {"roc_auc": partial(audit, metrics="roc_auc")},
        5,
    ),
]
