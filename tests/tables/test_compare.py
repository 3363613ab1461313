"""`compare`: its tests, verdicts and pairing."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy import stats

import plmetrics as plm
from tests import oracles
from tests.support import METRICS, assert_same, scored, small_parts

compare = partial(plm.compare, label="y", scores=["a", "b"], resamples=50)
FEW = ["roc_auc", "average_precision", "recall", "brier", "f1", "ks"]


def as_long(df, models=("a", "b", "c")):
    long = df.unpivot(list(models), index=["id", "y", "g", "w"], variable_name="model")
    return long.sample(fraction=1, shuffle=True, seed=0)


def compare_long(long, **options):
    return compare(long, **{"scores": "value", "by": ["g", "model"], "id": "id", **options})


@pytest.mark.parametrize("options", [{}, {"weight": "w", "cluster": "k"}, {"missing": "drop"}])
def test_each_of_several_models_is_tested_as_it_would_be_alone(options):
    rows = scored(600)
    if "missing" in options:
        rows = rows.with_columns(c=pl.when(pl.col("id") >= 50).then("c"))
    test = partial(compare, rows, baseline="b", metrics=FEW, adjust=None, **options)
    alone = pl.concat(test(scores=[model, "b"]) for model in "ac")
    assert_same(test(scores=["a", "b", "c"]), alone)
    with small_parts(200):
        assert_same(test(scores=["a", "b", "c"]), alone)


def test_a_paired_test_of_six_rows():
    df = pl.DataFrame({"y": [1, 1, 1, 0, 0, 0], "a": [6, 5, 3, 4, 2, 1], "b": [6, 3, 2, 5, 4, 1]})
    row = compare(df, baseline="b", ci_method="wald").row(0, named=True)
    assert (row["model"], row["baseline"], row["verdict"]) == ("a", "b", "inconclusive")
    assert (row["difference"], row["se"] ** 2) == pytest.approx((1 / 3, 2 / 27))
    assert row["p_value"] == pytest.approx(0.220671, abs=5e-7)


@pytest.mark.parametrize("digits", [None, 1, 0])
def test_roc_auc_has_delongs_paired_test(digits):
    df = scored(digits=digits)
    table = compare(df, scores=["a", "b", "c"], by="g", ci=0.9, ci_method="wald")
    assert table.height == 8
    for row in table.iter_rows(named=True):
        rows, contrast = df.filter(g=row["g"]), np.array([1, -1])
        se = (contrast @ oracles.delong(rows["y"], rows[row["model"]], rows["a"]) @ contrast) ** 0.5
        assert row["se"] == pytest.approx(se)
        assert row["p_value"] == pytest.approx(2 * stats.norm.sf(abs(row["difference"]) / se))
        bounds = stats.norm.interval(0.9, row["difference"], se)
        assert (row["lower"], row["upper"]) == pytest.approx(bounds)


def test_every_metric_compares_the_values_that_evaluate_gives():
    df = scored(200)
    options = {"metrics": METRICS, "weight": "w", "threshold": {"a": 0.4, "b": 0.6}}
    table, values = (
        compare(df, **options),
        plm.evaluate(df, label="y", scores=["a", "b"], **options),
    )
    assert table["metric"].to_list() == METRICS
    baseline, value = values.select(METRICS).to_numpy()
    np.testing.assert_allclose(table["baseline_value"], baseline)
    np.testing.assert_allclose(table["difference"], value - baseline, atol=1e-12)
    assert (table["lower"] <= table["difference"]).all()
    assert (table["difference"] <= table["upper"]).all()
    excludes_zero = (table["lower"] > 0) | (table["upper"] < 0)
    assert excludes_zero.equals(table["p_value"] < 0.05)


@pytest.mark.parametrize("metric", ["brier", "accuracy"])
def test_a_mean_has_a_paired_t_test(metric):
    df = scored(2000).with_columns(b=(pl.col("a") + 0.1 * (pl.col("c") - 0.4)).clip(0, 1))
    y, a, b = (df[name].to_numpy() for name in "yab")
    rows = [(s - y) ** 2 if metric == "brier" else 1.0 * ((s >= 0.5) == y) for s in (b, a)]
    row = compare(df, metrics=metric).row(0, named=True)
    assert row["se"] == pytest.approx(stats.sem(rows[0] - rows[1]))
    assert row["p_value"] == pytest.approx(stats.ttest_rel(*rows).pvalue, abs=0.005)


def test_four_disagreements_decide_nothing_however_many_rows_agree():
    df = pl.DataFrame({"y": [1] * 1000, "a": [0] * 4 + [1] * 996, "b": [1] * 1000})
    assert compare(df, metrics="recall")["verdict"].item() == "inconclusive"


@pytest.mark.parametrize("weight", [None, "w"])
def test_the_paired_bootstrap_agrees_with_the_formulas(weight):
    metrics = ["roc_auc", "average_precision", "precision", "fp", "log_loss"]
    call = partial(compare, scored(1500), metrics=metrics, weight=weight, resamples=1500)
    np.testing.assert_allclose(call(ci_method="bootstrap")["se"], call()["se"], rtol=0.1)


@pytest.mark.parametrize("method", ["auto", "bootstrap"])
def test_a_copy_of_a_model_does_not_differ(method):
    table = compare(scored(200).with_columns(b="a"), metrics=METRICS, weight="w", ci_method=method)
    figures = table.select("difference", "se", "lower", "upper", "p_value", "verdict")
    assert figures.unique().rows() == [(0, 0, 0, 0, 1, "inconclusive")]


def test_a_difference_without_spread_has_no_p_value():
    df = scored(40).with_columns(a=1 - pl.col("y"), b="y")
    table = compare(df, metrics=["roc_auc", "accuracy", "brier", "f1"])
    figures = table.select(pl.col("difference").abs(), "se", "p_value", "p_adjusted", "verdict")
    assert figures.unique().rows() == [(1, 0, None, None, "inconclusive")]


def test_holm_adjusts_over_the_tests_that_are_defined():
    df = scored().with_columns(y=pl.when(g="west").then(0).otherwise("y"))
    call = partial(compare, df, scores=["a", "b", "c"], slices=[[], "g"], metrics=FEW[:2])
    assert call().filter(g="west").select("p_adjusted", "verdict").unique().rows() == [(None, None)]
    tests = call().drop_nulls("p_value").sort("p_value")
    scaled = [min(p * (tests.height - rank), 1) for rank, p in enumerate(tests["p_value"])]
    expected = [max(scaled[: rank + 1]) for rank in range(tests.height)]
    assert tests["p_adjusted"].to_list() == pytest.approx(expected)
    assert (tests["verdict"] != "inconclusive").equals(tests["p_adjusted"] < 0.05)
    assert call(adjust=None)["p_adjusted"].equals(call()["p_value"])


def test_a_lazy_filter_does_not_change_the_adjustment():
    df = scored()
    assert_same(compare(df.lazy(), by="g").filter(g="south"), compare(df, by="g").filter(g="south"))


@pytest.mark.parametrize(("baseline", "verdict"), [("a", "worse"), ("c", "better")])
def test_a_verdict_follows_the_direction_of_its_metric(baseline, verdict):
    metrics = ["roc_auc", "f1", "brier", "fnr", "selection_rate"]
    table = compare(scored(3000), scores=["a", "c"], baseline=baseline, metrics=metrics)
    assert (table["p_adjusted"] < 0.001).all()
    assert table["verdict"].to_list() == [verdict] * 4 + ["inconclusive"]


@pytest.mark.parametrize("options", [{}, {"weight": "w", "baseline": "b"}])
def test_long_format_gives_the_table_of_wide(options):
    df, options = scored(), {"metrics": FEW, "threshold": {"a": 0.3, "b": 0.5, "c": 0.4}, **options}
    wide = compare(df, scores=["a", "b", "c"], by="g", **options)
    assert_same(compare_long(as_long(df), **options), wide)


def test_each_pair_keeps_the_rows_that_both_models_score():
    def holes(name, every):
        return pl.when(pl.col("id") % every > 0).then(name)

    df = scored().with_columns(holes("a", 7), holes("b", 5), holes("y", 31))
    options = {"metrics": FEW, "adjust": None}
    table = compare(df, scores=["a", "b", "c"], by="g", missing="drop", **options)
    for model in "bc":
        paired = compare(df.drop_nulls(["y", "a", model]), scores=["a", model], by="g", **options)
        assert_same(table.filter(model=model).drop("dropped"), paired)
    sizes = table.select("g", len=pl.col("n") + pl.col("dropped")).unique()
    assert dict(sizes.rows()) == dict(df.group_by("g").len().rows())
    long = as_long(df)
    for rows in (long, long.drop_nulls("value")):
        assert_same(compare_long(rows, missing="drop", **options), table)


def test_a_segment_that_one_model_never_scores_keeps_its_row():
    long = as_long(scored(), "ab").remove(g="west", model="b")
    west = compare_long(long, metrics=FEW).filter(g="west")
    assert west.select("n", "difference", "verdict").rows() == [(0, None, None)] * 6


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"id": pl.col("id") // 2}, {}, "several rows"),
        ({"id": pl.when(pl.col("id") > 0).then("id")}, {}, "has nulls"),
        ({"y": pl.when(model="a").then(0).otherwise("y")}, {}, "another label"),
        ({}, {"id": None}, "needs `id`"),
        ({}, {"by": "g"}, "is for long format"),
        ({}, {"baseline": "z"}, "no model for `baseline` called 'z'"),
        ({}, {"by": "g", "id": None}, "needs two"),
        ({}, {"adjust": "fdr"}, "`adjust`"),
        ({}, {"ci": None}, "needs a level"),
    ],
)
def test_bad_input_is_explained(change, options, message):
    with pytest.raises(plm.InputError, match=message):
        compare_long(as_long(scored(100)).with_columns(**change), **options)
