"""What holds for the interval of every registered metric, by either method."""

import re
from functools import partial

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest

import plmetrics as plm
from plmetrics.metrics import parse_metrics
from tests.support import METRICS, RANKING, assert_same, scored

METHODS = pytest.mark.parametrize("method", ["auto", "bootstrap"])
VERBS = pytest.mark.parametrize("verb", [plm.evaluate, plm.compare])
ENDS = ("", "_se", "_lower", "_upper")
# The others are counts, or take a count as their parameter, and so are in units of weight.
SCALE_FREE = [
    metric.name
    for metric in parse_metrics(METRICS)
    if not metric.is_count and (not re.search("_top|ndcg", metric.name) or "%" in metric.name)
]


def run(df, method, verb=plm.evaluate, metrics=METRICS, scores="a", **options):
    options |= {"ci": 0.9, "ci_method": method, "resamples": 48, "threshold": 0.5}
    return verb(df, label="y", scores=scores, metrics=metrics, **options)


def tiny_groups(rows=1000):
    """Many groups of a few rows, with ties, weights of 0 and often only one class."""
    rng = np.random.default_rng(0)
    columns = {
        name: rng.integers(0, values, rows) for name, values in {"y": 2, "k": 4, "c": 3}.items()
    }
    scores, groups = rng.integers(0, 5, rows) / 4, (rng.random(rows) ** 2 * 300).astype(int)
    return pl.DataFrame({**columns, "s": scores, "g": groups})


@METHODS
@pytest.mark.parametrize("cluster", [None, "c"])
def test_an_interval_holds_its_value_and_stays_in_range(method, cluster):
    table = run(tiny_groups(), method, scores="s", by="g", weight="k", cluster=cluster)
    for row in table.iter_rows(named=True):
        total = sum(row[name] for name in ("tp", "fp", "fn", "tn"))
        for metric in parse_metrics(METRICS):
            value, se, lower, upper = (row[metric.name + end] for end in ENDS)
            low, high = metric.definition.bounds
            if value is None or se is None:
                assert (se, lower, upper) == (None, None, None), metric.name
            else:
                assert se >= 0
                assert low <= lower <= value <= upper <= (high or total), metric.name


@METHODS
@pytest.mark.parametrize("score", [pl.col("y"), 1 - pl.col("y")], ids=["best", "worst"])
def test_an_interval_has_width_at_the_end_of_its_range(method, score):
    row = run(scored(60).with_columns(a=score), method).row(0, named=True)
    extreme = [
        metric.name
        for metric in parse_metrics(METRICS)
        if row[metric.name] is not None
        and any(row[metric.name] == pytest.approx(end) for end in metric.definition.bounds)
    ]
    assert {"roc_auc", "f1", "mcc", "brier", "log_loss", "ece:20"} <= {*extreme}
    assert [name for name in extreme if row[f"{name}_upper"] - row[f"{name}_lower"] < 0.01] == []


@METHODS
def test_too_few_rows_give_no_interval(method):
    groups = {"one positive": [1, 0, 0, 0], "one negative": [1, 1, 1, 0], "one class": [0, 0, 0]}
    df = pl.DataFrame({"g": list(groups), "y": list(groups.values())}).explode("y")
    table = run(df.with_columns(a=pl.int_range(pl.len()) / 11), method, metrics=RANKING, by="g")
    assert table.height == 3
    assert all(column.is_null().all() for column in table.select(cs.ends_with(*ENDS[1:])))


@METHODS
def test_one_row_bounds_only_its_rates(method):
    row = run(pl.DataFrame({"y": [1], "a": [0.8]}), method).row(0, named=True)
    bounded = {name for name in METRICS if row[f"{name}_lower"] is not None}
    rates = {"accuracy", "precision", "recall", "fnr", "selection_rate", "jaccard"}
    assert bounded == rates | {"tp", "fp", "fn", "tn"}


@METHODS
@VERBS
def test_scaling_sampling_weights_changes_nothing(method, verb):
    call = partial(run, scored(200, digits=2), method, verb, SCALE_FREE, ["a", "b"], by="sex")
    assert_same(call(weight=pl.col("w") * 7.7e-9), call(weight="w"), 1e-9)


@METHODS
@VERBS
def test_equal_sampling_weights_are_no_weights(method, verb):
    call = partial(run, scored(200, digits=2), method, verb, SCALE_FREE, ["a", "b"])
    assert_same(call(weight=pl.lit(3.0)), call(), 1e-9)


@METHODS
@VERBS
def test_frequency_weights_are_repeated_rows(method, verb):
    df = scored(300, digits=2)
    repeated = df[[row for row, times in enumerate(df["k"]) for _ in range(times)]]
    call = partial(run, method=method, verb=verb, scores=["a", "b"], by="sex")
    tables = call(df, weight="k", weight_kind="frequency"), call(repeated)
    assert_same(*(table.cast({pl.Int64: float}) for table in tables), 1e-9)


@METHODS
def test_long_format_has_the_intervals_of_wide(method):
    df = scored(200)
    long = df.unpivot(["a", "b"], index=["y", "sex"], variable_name="model")
    wide = run(df, method, scores=["a", "b"], by="sex")
    assert_same(run(long, method, scores="value", by=["sex", "model"]), wide)


@pytest.mark.parametrize(
    "bad", [{"ci": 95}, {"ci": True}, {"ci_method": "bca"}, {"resamples": 1}, {"seed": -1}]
)
def test_bad_settings_are_named(bad):
    with pytest.raises(plm.InputError, match=f"`{next(iter(bad))}`"):
        plm.evaluate(scored(20), label="y", scores="a", **{"ci": 0.9, **bad})
