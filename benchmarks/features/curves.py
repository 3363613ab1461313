"""Gains, operating points, thinned and full curves, and bands."""

from functools import partial

import polars as pl

import plmetrics as plm
from benchmarks import tools
from benchmarks.data import Data
from benchmarks.job import cost, task

ONE, THOUSAND = Data(), Data(groups=1000)
MANY = Data(groups=200_000, prevalence=0.1)


def calling(verb, **keywords):
    def call(source, data):
        verb(source, "y", "s0", by=data.by, **keywords)

    return call


def against_evaluate(name, data, verb, target=2, **keywords):
    return cost(name, data, calling(verb, **keywords), {"evaluate": calling(plm.evaluate)}, target)


best_f1 = partial(against_evaluate, verb=plm.operating_point, maximize="f1")
thinned = partial(against_evaluate, verb=plm.curves, max_points=200)

JOBS = [
    against_evaluate("gains: deciles", ONE, plm.gains),
    against_evaluate("gains: deciles, 1,000 groups", THOUSAND, plm.gains),
    against_evaluate("gains: deciles with amounts", ONE, plm.gains, value=pl.col("s0")),
    best_f1("operating_point: best F1", ONE),
    best_f1("operating_point: best F1, balanced", Data(prevalence=0.5)),
    thinned("curves: 200 points", ONE),
    thinned("curves: 200 points, 1,000 groups", THOUSAND),
    thinned("curves: 200 points, 200,000 groups", MANY, target=None),
    thinned("curves: 200 points with bands", ONE, target=None, ci=0.95),
    task(
        "curves: the full table, signed logits",
        Data(scores="logits"),
        tools.curve,
        ["polars-ds", "polarbearings", "scikit-learn"],
        2.5,
    ),
]
