"""Classes, averages, and the other keywords that change how rows are read."""

from functools import cache, partial

import numpy as np
import polars as pl

import plmetrics as plm
from benchmarks.data import Data
from benchmarks.job import Job, cost

CLASSES = 20


@cache
def multiclass(rows):
    """Synthetic labels, and a probability for each class."""
    rng = np.random.default_rng(0)
    labels, odds = rng.integers(0, CLASSES, rows), rng.random((rows, CLASSES))
    odds[np.arange(rows), labels] += 0.5
    return labels, odds / odds.sum(axis=1, keepdims=True)


class Prepared:
    """A call whose input is made beforehand, with nothing to close."""

    def __init__(self, call):
        self.call = call

    def __call__(self):
        return self.call()

    def close(self):
        pass


def macro_auc(source, data):
    labels, scores = multiclass(data.rows)
    rows = pl.DataFrame({"y": labels, "p": scores})
    options = {"classes": True, "average": "macro", "metrics": "roc_auc"}
    return Prepared(lambda: plm.evaluate(rows, "y", "p", **options)["roc_auc"].to_numpy())


def scikit_learn_macro_auc(source, data):
    from sklearn.metrics import roc_auc_score

    labels, scores = multiclass(data.rows)
    return Prepared(lambda: np.array([roc_auc_score(labels, scores, multi_class="ovr")]))


def by_user(source, data, **options):
    plm.evaluate(source, "y", "s0", by="g", **options)


def credit_score(source, data, **options):
    plm.evaluate(source, "y", (pl.col("s0") * 850).cast(pl.Int64), **options)


def many_slices(source, data, count):
    keys = [(pl.col("g") // (index + 1) % 2).alias(f"key{index}") for index in range(count)]
    plm.evaluate(source, "y", "s0", slices=keys)


JOBS = [
    Job(
        "macro ROC AUC: 1 million rows of 20 classes",
        Data(1_000_000, prevalence=0.1),
        macro_auc,
        {"scikit-learn": scikit_learn_macro_auc},
        10,
        prepares=True,
    ),
    cost(
        "average_over: 200,000 users",
        Data(groups=200_000),
        partial(by_user, average_over="g"),
        {"their table": by_user},
        1.2,
    ),
    cost(
        "lower_is_positive: Int64 scores",
        Data(),
        partial(credit_score, lower_is_positive=True),
        {"higher is positive": credit_score},
        2,
    ),
    cost(
        "1,000 slices of 2,000 rows",
        Data(2000, prevalence=0.3, groups=2000),
        partial(many_slices, count=1000),
        {"100 slices": partial(many_slices, count=100)},
        12,
    ),
]
