"""Standard errors on clustered rows, against moving or resampling whole clusters by hand."""

from functools import partial

import numpy as np
import polars as pl
import pytest

import plmetrics as plm
from tests.support import assert_same, scored, small_parts

BY_FORMULA = [
    "roc_auc",
    "average_precision",
    "recall",
    "precision",
    "accuracy",
    "brier",
    "lr_positive",
    "observed_to_expected",
    "calibration_slope",
]
RESAMPLED = ["ks", "f1", "ece:2", "lift_at_top:30%"]
CLUSTERS = 40


def clustered(rows=400, digits=None):
    """Uneven clusters `customer` whose rows have similar scores, and span the other keys."""
    df = scored(rows, digits=digits)
    noisy = df["a"].to_numpy() + np.random.default_rng(1).normal(0, 0.1, rows)
    return df.with_columns(customer=(noisy.argsort().argsort() ** 2 * CLUSTERS // rows**2))


def run(df, metrics, verb=plm.evaluate, scores="a", **options):
    options = {"ci": 0.95, "cluster": "customer", "resamples": 30} | options
    return verb(df, label="y", scores=scores, metrics=metrics, **options)


def cluster_effects(df, metrics, score="a"):
    """The derivative of each metric (columns) by the scale of each cluster's weights (rows)."""
    moved = df.join(pl.DataFrame({"moved": range(CLUSTERS)}), how="cross")

    def values(step):
        weight = pl.col("w") * (1 + step * (pl.col("customer") == pl.col("moved")))
        table = plm.evaluate(moved, "y", score, by="moved", metrics=metrics, weight=weight)
        return table.select(metrics).to_numpy()

    return (values(1e-5) - values(-1e-5)) / 2e-5


@pytest.mark.parametrize("digits", [None, 1])
def test_a_formula_sums_the_squared_effects_of_whole_clusters(digits):
    df = clustered(digits=digits).with_columns(pl.col("a").clip(0.01, 0.99))
    table = run(df, BY_FORMULA, weight="w")
    found = table.select(f"{name}_se" for name in BY_FORMULA).to_numpy()[0]
    ratio = found / np.sqrt((cluster_effects(df, BY_FORMULA) ** 2).sum(axis=0))
    # All that is left is the correction for having 10 to 20 effective clusters.
    assert ((ratio > 1.005) & (ratio < 1.06)).all(), ratio
    assert table["clusters"].item() == CLUSTERS


def test_the_bootstrap_resamples_whole_clusters():
    df, samples = clustered(), 1500
    picks = np.random.default_rng(0).integers(0, CLUSTERS, samples * CLUSTERS)
    drawn = pl.DataFrame({"customer": picks, "sample": np.arange(len(picks)) // CLUSTERS})
    copies = drawn.join(df, "customer")
    values = plm.evaluate(copies, "y", "a", by="sample", metrics=RESAMPLED, weight="w")
    table = run(df, RESAMPLED, weight="w", resamples=3000)
    found = [table[f"{name}_se"].item() for name in RESAMPLED]
    assert found == pytest.approx(values.select(RESAMPLED).std().row(0), rel=0.08)


@pytest.mark.parametrize("weight", [None, "w"])
def test_one_row_per_cluster_is_no_clusters(weight):
    df = scored(700)
    table = run(df, BY_FORMULA, cluster="id", weight=weight)
    assert_same(table.drop("clusters"), run(df, BY_FORMULA, cluster=None, weight=weight), 2e-3)


def test_copies_of_a_row_in_its_cluster_add_nothing():
    df = scored(300)
    errors = [f"{name}_se" for name in ["roc_auc", "brier", "f1", "ks"]]
    call = partial(run, metrics=["roc_auc", "brier", "f1", "ks"], cluster="id")
    assert_same(call(pl.concat([df] * 5)).select(errors), call(df).select(errors), 1e-9)


def test_copies_in_a_cluster_do_not_hide_the_bias_of_average_precision():
    df, bounds = scored(60), pl.col("^average_precision_(lower|upper)$")
    copied = run(pl.concat([df] * 8), ["average_precision"], cluster="id").select(bounds)
    single = run(df, ["average_precision"], cluster=None).select(bounds)
    assert copied.row(0) == pytest.approx(single.row(0), abs=0.015)


def test_the_roc_area_has_obuchowskis_variance():
    df = scored(300).with_columns(customer=pl.col("id") // 5)
    positives, negatives = df.filter(y=1), df.filter(y=0)
    wins = positives["a"].to_numpy()[:, None] > negatives["a"].to_numpy()
    x, y = (
        np.bincount(rows["customer"], placements - wins.mean(), 60) / len(rows)
        for rows, placements in ((positives, wins.mean(axis=1)), (negatives, wins.mean(axis=0)))
    )
    with_x, with_y = positives["customer"].n_unique(), negatives["customer"].n_unique()
    variance = x @ x * with_x / (with_x - 1) + y @ y * with_y / (with_y - 1) + 2 * x @ y * 60 / 59
    # The paper counts the clusters that hold a class, where uneven ones count for less here.
    assert run(df, ["roc_auc"])["roc_auc_se"].item() == pytest.approx(variance**0.5, rel=0.005)


@pytest.mark.parametrize("verb", [plm.evaluate, plm.compare])
def test_order_and_partition_change_nothing(verb):
    df = clustered(900, digits=2).with_columns(pl.format("customer {}", "customer"))
    metrics = ["roc_auc", "average_precision", "recall", "brier", "pr_auc", "f1", "ece"]
    call = partial(run, metrics=metrics, verb=verb, scores=["a", "b"], by="sex", weight="w")
    expected = call(df)
    with small_parts(300):
        assert_same(call(df.reverse()), expected, 1e-10)


def test_frequency_weights_are_repeated_rows_of_the_cluster():
    df = clustered()
    repeated = df[np.repeat(np.arange(df.height), df["k"])]
    metrics = BY_FORMULA + RESAMPLED
    assert_same(run(df, metrics, weight="k", weight_kind="frequency"), run(repeated, metrics), 1e-9)


def test_one_cluster_has_no_interval():
    table = run(scored(50), BY_FORMULA + RESAMPLED, cluster=pl.lit(1) + 0 * pl.col("id"))
    assert set(table.select("^.*_(se|lower|upper)$").row(0)) == {None}


def test_a_difference_sums_the_squared_effects_of_whole_clusters():
    df, metrics = clustered(), ["roc_auc", "average_precision", "precision", "brier"]
    table = run(df, metrics, plm.compare, ["a", "b"], weight="w", ci_method="wald")
    effects = cluster_effects(df, metrics, "b") - cluster_effects(df, metrics, "a")
    ratio = table["se"].to_numpy() / np.sqrt((effects**2).sum(axis=0))
    assert ((ratio > 1.005) & (ratio < 1.06)).all(), ratio


def test_positives_in_one_cluster_give_no_verdict():
    df = scored(200).with_columns(customer=pl.when(pl.col("y") == 1).then(-1).otherwise("id"))
    table = run(df, ["roc_auc", "recall", "lr_positive", "f1"], plm.compare, ["a", "c"])
    assert table.select("se", "p_value", "verdict").unique().rows() == [
        (None, None, "inconclusive")
    ]
