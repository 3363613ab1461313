"""Curves, their thinning, and operating points."""

import itertools
from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_curve

import plmetrics as plm
from plmetrics.metrics import find_definition
from plmetrics.tables.monotone import Movement, movement
from tests.oracles import cells, reference
from tests.support import METRICS, assert_same, scored, small_frames, small_parts

curves = partial(plm.curves, label="y", scores="s")
best = partial(plm.operating_point, label="y", scores="s")
CELLS = ["tp", "fp", "fn", "tn"]


def test_the_curve_is_scikit_learns():
    df = scored(digits=2).rename({"a": "s"})
    expected = roc_curve(df["y"], df["s"], sample_weight=df["w"], drop_intermediate=False)
    np.testing.assert_allclose(
        curves(df, weight="w")["fpr", "recall", "threshold"].to_numpy().T, expected
    )


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32, pl.Decimal(9, 2), pl.Int16, pl.Boolean])
def test_a_threshold_fed_back_gives_its_row(dtype):
    df = scored(40, digits=1).with_columns(s=((pl.col("a") - 0.5) * 7).cast(dtype))
    curve = curves(df)
    assert_same(curves(df, thresholds=curve["threshold"].to_list()), curve)
    for threshold, *counts in curve.select("threshold", *CELLS).rows():
        table = plm.evaluate(df, label="y", scores="s", metrics=CELLS, threshold=threshold)
        assert list(table[CELLS].row(0)) == counts


@given(small_frames(), st.lists(st.floats(-1, 2), min_size=1, max_size=4))
def test_given_thresholds_are_counted_exactly(df, thresholds):
    table = curves(df, thresholds=thresholds, weight="k")
    assert table["threshold"].to_list() == sorted(set(thresholds), reverse=True)
    for threshold, *counts in table.select("threshold", *CELLS).rows():
        assert tuple(counts) == cells(df["y"], df["s"], df["k"], threshold)


@pytest.mark.parametrize("dtype", [pl.UInt8, pl.Int64, pl.UInt64, pl.Int128])
def test_thresholds_may_lie_outside_an_integer_dtype(dtype):
    df = pl.DataFrame({"y": 1, "s": pl.Series([0, 1, 2, 255], dtype=dtype)})
    thresholds = [float("inf"), 1e300, 255, 1.5, 0, -3, float("-inf")]
    assert curves(df, thresholds=thresholds)["tp"].to_list() == [0, 0, 1, 2, 4, 4, 4]
    assert curves(df, thresholds=256)["tp"].to_list() == [0]


def test_integers_that_a_float_would_merge_are_refused():
    df = pl.DataFrame({"y": [0, 1], "s": [2**60, 2**60 + 1]})
    assert plm.evaluate(df, label="y", scores="s")["roc_auc"].item() == 1
    with pytest.raises(plm.InputError, match="same Float64"):
        curves(df)


@given(small_frames(), st.integers(2, 12), st.sampled_from([None, "k"]))
def test_thinning_keeps_true_points_and_both_ends(df, most, weight):
    full, thin = (
        curves(df, by="g", weight=weight),
        curves(df, by="g", weight=weight, max_points=most),
    )
    assert set(thin.rows()) <= set(full.rows())
    for curve, kept in zip(full.partition_by("g"), thin.partition_by("g"), strict=True):
        assert kept.height <= most
        assert kept.equals(curve) or curve.height > most
        assert (kept.row(0), kept.row(-1)) == (curve.row(0), curve.row(-1))


def test_many_short_curves_are_thinned_as_a_few_are():
    df = scored(3000, digits=2).with_columns(s="a", g=pl.col("id") % 150)
    thin = partial(curves, by="g", max_points=6)
    assert_same(thin(df).filter(pl.col("g") < 20), thin(df.filter(pl.col("g") < 20)))


def test_thinning_preserves_both_areas_when_positives_are_rare():
    df = scored(200_000, prevalence=0.005).rename({"a": "s"})
    thin, exact = curves(df, max_points=200), plm.evaluate(df, label="y", scores="s")
    assert np.trapezoid(thin["recall"], thin["fpr"]) == pytest.approx(exact["roc_auc"][0], abs=1e-3)
    steps = (thin["recall"].diff() * thin["precision"]).sum()
    assert steps == pytest.approx(exact["average_precision"][0], rel=0.03)


@given(small_frames(), st.floats(0, 1))
def test_the_operating_point_is_the_first_best_row_that_qualifies(df, floor):
    cost, where = pl.col("fp") + 3 * pl.col("fn"), pl.col("precision") >= floor
    table = best(df, by="g", minimize=cost, where=where)
    for row, curve in zip(
        table.rows(named=True), curves(df, by="g").partition_by("g"), strict=True
    ):
        ranked = (
            curve.with_columns(objective=cost).filter(where).sort("objective", maintain_order=True)
        )
        nothing = dict.fromkeys(row) | {"g": curve["g"][0], "model": "s"}
        assert row == (ranked.row(0, named=True) if ranked.height else nothing)


def test_an_objective_may_name_a_threshold_metric():
    df = scored(80).rename({"a": "s"})
    for name in ("mcc", "f_beta:2"):
        values = [reference(name, df["y"], df["s"], threshold=score) or 0 for score in df["s"]]
        assert best(df, maximize=name)["objective"].item() == pytest.approx(max(values))
    with pytest.raises(plm.InputError, match="no curve column or threshold metric 'roc_auc'"):
        best(df, maximize="roc_auc")


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32, pl.Decimal(9, 2), pl.UInt64, pl.Boolean])
def test_a_curve_runs_upwards_where_lower_is_positive(dtype):
    df = scored(40, digits=1).with_columns(s=((pl.col("a") - 0.3).clip(0) * 7).cast(dtype))
    curve = curves(df, lower_is_positive=True)
    scores = df["s"].cast(pl.Float64)
    assert curve["threshold"].to_list() == [-np.inf, *scores.unique().sort()]
    for threshold, *counts in curve.select("threshold", *CELLS).rows():
        assert tuple(counts) == cells(df["y"], -scores, [1] * 40, -threshold)
    assert_same(curves(df, lower_is_positive=True, thresholds=curve["threshold"]), curve)


@pytest.mark.parametrize("keywords", [{}, {"thresholds": [0.3, 0.6]}, {"max_points": 5}])
def test_models_in_long_format_may_differ_in_direction(keywords):
    wide = scored(50, digits=2)
    long = wide.unpivot(["a", "b"], index="y", variable_name="model", value_name="s")
    assert_same(
        curves(long, by="model", lower_is_positive="b", **keywords),
        curves(wide, scores=["a", "b"], lower_is_positive="b", **keywords),
    )


def test_an_objective_reads_the_threshold_in_the_scores_units():
    df = pl.DataFrame({"y": [1, 1, 0, 1, 0], "s": [500, 550, 600, 650, 700]})
    point = best(df, lower_is_positive=True, maximize="recall", where=pl.col("threshold") <= 620)
    assert point["threshold", "tp", "fp"].row(0) == (550, 2, 0)


@pytest.mark.parametrize("thresholds", [range(10**30), itertools.count()])
def test_endless_thresholds_are_refused(thresholds):
    with pytest.raises(plm.InputError, match="more than 1,000,000"):
        curves(scored(9), scores="a", thresholds=thresholds)


THRESHOLD_METRICS = [name for name in METRICS if find_definition(name).kind == "threshold"]


@pytest.mark.parametrize("name", THRESHOLD_METRICS)
@pytest.mark.parametrize("weight", [None, "k"])
def test_the_best_point_is_that_of_the_whole_curve_for_every_metric(name, weight):
    # Tiny groups have every shape of curve: one class, ties, and rankings the wrong way round.
    df = scored(1500, digits=1, prevalence=0.5).with_columns(s="c", g=pl.col("id") % 300)
    whole = curves(df, by="g", weight=weight, metrics=name).drop_nulls(name)
    value = pl.col(name).cast(pl.Float64).round(10)
    for keyword, extreme in {"maximize": value.max(), "minimize": value.min()}.items():
        expected = whole.filter(value == extreme.over("g")).unique("g", keep="first").sort("g")
        found = best(df, by="g", weight=weight, **{keyword: name}).drop_nulls("objective")
        assert_same(found["g", "threshold", *CELLS], expected["g", "threshold", *CELLS])


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        (pl.col("fp") + 50 * pl.col("fn"), Movement.UP),
        (pl.col("tp") - pl.col("fp") * 0.5, Movement.DOWN),
        ((pl.col("precision") >= 0.9) & (pl.col("fpr") < 0.1), Movement.DOWN),
        (pl.col("fpr") >= 0.1, Movement.UP),
        (pl.col("fp") * -1, Movement.EITHER),
        (pl.col("fp") / pl.col("tn"), Movement.EITHER),
        (pl.col("threshold") > 0.5, Movement.EITHER),
    ],
)
def test_only_plain_forms_are_known_to_be_monotone(expr, expected):
    assert movement(expr) == expected


@pytest.mark.parametrize("weight", [None, "k"])
def test_chosen_points_are_the_same_beyond_memory(weight):
    df = scored(digits=2).with_columns(s=pl.when(pl.col("id") > 0).then("a").otherwise(np.inf))
    keywords = {"slices": [[], "g"], "weight": weight}
    for table in (partial(curves, max_points=12), partial(best, maximize="mcc")):
        with small_parts(150):
            in_parts = table(df, **keywords)
        assert_same(in_parts, table(df, **keywords))


@pytest.mark.parametrize("ci", [None, 0.9])
def test_clusters_are_counted_with_or_without_intervals(ci):
    df = scored().with_columns(customer=pl.col("id") // 3)
    keywords = {"by": "sex", "cluster": "customer", "ci": ci}
    expected = df.group_by("sex").agg(pl.col("customer").n_unique()).sort("sex").rows()
    assert (
        plm.curves(df, "y", "a", thresholds=0.5, **keywords)["sex", "clusters"].rows() == expected
    )
    assert plm.calibration(df, "y", "a", bins=1, **keywords)["sex", "clusters"].rows() == expected
