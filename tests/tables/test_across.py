"""`compare(across=)`: one model on different rows."""

from datetime import date
from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep

import plmetrics as plm
from tests import oracles
from tests.support import assert_same, scored

across = partial(plm.compare, label="y", scores="a", across="g", resamples=50)


def test_each_other_value_is_compared_with_the_first_within_its_segment():
    df = scored()
    table = across(df, scores=["a", "b"], by="sex", weight="w")
    assert table.columns[:5] == ["sex", "g", "model", "baseline", "metric"]
    values = plm.evaluate(df, "y", ["a", "b"], by=["sex", "g"], weight="w")
    baselines = values.filter(g="east").select("sex", "model", baseline_value="roc_auc")
    expected = values.remove(g="east").join(baselines, ["sex", "model"], maintain_order="left")
    columns = ["sex", "g", "model", "n", "positives", "value", "baseline_value"]
    assert_same(table.select(columns), expected.rename({"roc_auc": "value"}).select(columns))
    assert table["baseline"].unique().to_list() == ["east"]
    assert table["p_adjusted"].to_list() == pytest.approx(
        multipletests(table["p_value"], method="holm")[1]
    )


def test_wald_is_delongs_test_for_independent_samples():
    df = scored(300)
    row = across(df, across="sex", ci_method="wald").row(0, named=True)
    samples = df.partition_by("sex")
    se = sum(oracles.delong(sample["y"], sample["a"]).item() for sample in samples) ** 0.5
    assert row["se"] == pytest.approx(se)
    assert row["p_value"] == pytest.approx(2 * stats.norm.sf(abs(row["difference"]) / se))
    assert row["lower"] == pytest.approx(row["difference"] - stats.norm.ppf(0.975) * se)


@pytest.mark.parametrize(("caught", "verdict"), [(100, "worse"), (300, "inconclusive")])
def test_a_rate_on_many_events_has_newcombes_interval(caught, verdict):
    scores = [1] * 700 + [0] * 300 + [1] * caught + [0] * (400 - caught)
    df = pl.DataFrame({"y": 1, "a": scores, "g": [0] * 1000 + [1] * 400})
    row = across(df, metrics="recall").row(0, named=True)
    bounds = confint_proportions_2indep(caught, 400, 700, 1000, method="newcomb")
    assert (row["lower"], row["upper"]) == pytest.approx(bounds, abs=5e-4)
    assert row["verdict"] == verdict


@pytest.mark.parametrize(("small", "large"), [(3, 300), (10, 10), (10, 300), (30, 100)])
def test_equal_rates_are_seldom_told_apart_however_rare_the_events(small, large):
    outcomes = pl.DataFrame({"i": range(small + 1)}).join(
        pl.DataFrame({"j": range(large + 1)}), how="cross"
    )
    i, j = pl.col("i"), pl.col("j")
    cells = [(0, 1, j), (0, 0, large - j), (1, 1, i), (1, 0, small - i)]
    rows = pl.concat(outcomes.with_columns(y=1, g=g, a=a, k=k) for g, a, k in cells)
    options = {"weight": "k", "weight_kind": "frequency", "adjust": None}
    told = across(rows, by=["i", "j"], metrics="recall", **options).remove(verdict="inconclusive")
    rates = np.linspace(0.002, 0.998, 200)[:, None]
    chances = stats.binom.pmf(told["i"], small, rates) * stats.binom.pmf(told["j"], large, rates)
    assert 0.02 < chances.sum(axis=1).max() < 0.065


def test_an_expression_picks_the_baseline_rows_and_null_is_not_among_them():
    df = scored()
    early = pl.when(pl.col("id") < 500).then(pl.col("id") < 200)
    table = across(df, baseline=early)
    later = plm.evaluate(df[200:], "y", "a", by="g")
    assert table.select("g", "n", "value").rows() == later.select("g", "n", "roc_auc").rows()
    pooled = plm.evaluate(df[:200], "y", "a")["roc_auc"].item()
    assert table.select("baseline", "baseline_value").unique().rows() == [("reference", pooled)]


@pytest.mark.parametrize("baseline", [date(2025, 1, 2), "2025-01-02"])
def test_the_baseline_is_read_as_a_value_of_the_key(baseline):
    table = across(scored().with_columns(g=pl.date(2025, 1, 1 + pl.col("k"))), baseline=baseline)
    assert table["g"].dt.day().to_list() == [1, 3, 4]
    assert table["baseline"].unique().to_list() == [date(2025, 1, 2)]


def test_long_format_needs_no_id_and_slices_each_have_their_baseline():
    df = scored()
    long = df.unpivot(["a", "b"], index=["y", "g", "sex"], variable_name="model")
    table = across(long, scores="value", by="model", slices=[[], "sex"])
    assert_same(table, across(df, scores=["a", "b"], slices=[[], "sex"]))
    women = across(df.filter(sex="F"), scores=["a", "b"])
    assert_same(table.filter(sex="F").select("g", "p_value"), women.select("g", "p_value"))


def test_with_nothing_to_compare_there_is_no_verdict():
    df = scored().remove(sex="M", g="east").with_columns(y=pl.col("y") * (pl.col("g") != "west"))
    table = across(df, by="sex")
    undefined = (table["sex"] == "M") | (table["g"] == "west")
    assert table["verdict"].is_null().equals(undefined)
    assert across(df.clear()).is_empty()
    assert across(df.filter(g="east")).is_empty()


@pytest.mark.parametrize("method", ["auto", "bootstrap"])
def test_clusters_on_both_sides_make_it_a_paired_test(method):
    df = scored(400).with_columns(b=0.9 * pl.col("a") + 0.1 * pl.col("c"))
    long = df.drop("g").unpivot(["a", "b"], index=["id", "y"], variable_name="g")
    options = {"metrics": ["roc_auc", "brier"], "ci_method": method, "resamples": 500}
    paired = plm.compare(df, "y", ["a", "b"], **options)
    linked, unlinked = (across(long, scores="value", cluster=c, **options) for c in ("id", None))
    np.testing.assert_allclose(linked["se"], paired["se"], rtol=0.02 if method == "auto" else 0.15)
    assert (unlinked["se"] > 5 * paired["se"]).all()


@pytest.mark.parametrize("average", [None, "macro"])
def test_classes_and_their_average_are_compared(average):
    df = scored().with_columns(y=pl.col("k") % 3, a=pl.concat_arr("a", "b", "c"))
    options = {"classes": True, "average": average}
    table = across(df, across="sex", **options)
    women, men = plm.evaluate(df, "y", "a", by="sex", ci=0.95, **options).partition_by("sex")
    np.testing.assert_allclose(table["difference"], men["roc_auc"] - women["roc_auc"])
    np.testing.assert_allclose(table["se"], np.hypot(men["roc_auc_se"], women["roc_auc_se"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": "centre"}, "'east', 'north', 'south', 'west'"),
        ({"baseline": pl.col("k")}, "Use a condition"),
        ({"baseline": pl.col("k") > 9}, "true on no row"),
        ({"baseline": pl.col("k") > 1, "across": None, "scores": ["a", "b"]}, "needs `across`"),
        ({"metrics": "tp"}, "is a count"),
        ({"id": "id"}, "pairs none"),
        ({"by": "g"}, "'g'"),
        ({"across": ["g", "sex"]}, "2 columns"),
    ],
)
def test_bad_input_is_explained(options, message):
    with pytest.raises(plm.InputError, match=message):
        across(scored(100), **options)


@pytest.mark.parametrize("average", ["macro", "micro"])
def test_averages_over_a_key_are_compared(average):
    rows = scored(1200).with_columns(user=pl.col("id") // 30)
    options = {"average_over": "user", "average": average, "metrics": ["roc_auc", "brier"]}
    run = partial(plm.compare, label="y", across="sex", missing="drop", **options)
    table = run(rows, scores=["a", "b"], by=["k", "user"])
    assert table["k", "model", "metric"].rows()[:3] == [
        (0, "a", "roc_auc"),
        (0, "a", "brier"),
        (0, "b", "roc_auc"),
    ]
    apart = plm.evaluate(rows.filter(k=0), "y", "a", by=["sex", "user"], ci=0.95, **options)
    (women, men), se = apart["roc_auc"], np.hypot(*apart["roc_auc_se"])
    assert table["baseline_value", "value", "se"].row(0) == pytest.approx((women, men, se))
    assert table["groups"][0] == apart["groups"][1]
    long = rows.unpivot(["a", "b"], index=["y", "k", "user", "sex"], variable_name="model")
    assert_same(run(long, scores="value", by=["k", "user", "model"]), table, 1e-10)


def test_averages_over_classes_are_compared_with_clusters():
    rows = scored().with_columns(pl.concat_arr(1 - pl.col("a"), "a").alias("p"))
    options = {"classes": True, "average": "macro", "cluster": pl.col("id") // 4}
    table = plm.compare(rows, "y", "p", across="sex", **options)
    apart = plm.evaluate(rows, "y", "p", by="sex", ci=0.95, **options)
    assert table["se"].item() == pytest.approx(np.hypot(*apart["roc_auc_se"]))
    assert table["clusters"].item() == apart["clusters"][1]
