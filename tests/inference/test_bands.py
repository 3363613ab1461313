"""Bands along a curve are the intervals that `evaluate` gives at each threshold."""

from functools import partial

import polars as pl
import pytest

import plmetrics as plm
from tests.support import assert_same, scored, small_parts

ROWS = scored(240, digits=2).with_columns(patient=pl.col("id") % 37, s="a")
curves = partial(plm.curves, ROWS, "y", "s", ci=0.9)
BY_FORMULA = ["recall", "fpr", "precision", "npv", "tp", "lift", "lr_positive"]
DESIGNS = [
    {},
    {"weight": "w"},
    {"weight": "k", "weight_kind": "frequency"},
    {"cluster": "patient"},
    {"cluster": "patient", "weight": "w", "lower_is_positive": True},
    {"ci_method": "wald"},
]


def assert_as_evaluate(table, metrics, **keywords):
    for threshold in table["threshold"].unique():
        expected = plm.evaluate(
            ROWS, "y", "s", metrics=metrics, threshold=threshold, ci=0.9, **keywords
        ).drop("n", "positives", "prevalence")
        assert_same(table.filter(threshold=threshold)[expected.columns], expected, 1e-9)


@pytest.mark.parametrize("design", DESIGNS)
def test_bounds_are_those_of_evaluate(design):
    table = curves(by="sex", thresholds=[0.01, 0.4, 0.7], metrics=BY_FORMULA, **design)
    assert_as_evaluate(table, BY_FORMULA, by="sex", **design)


@pytest.mark.parametrize("design", DESIGNS[:5])
def test_every_way_to_choose_points_gives_the_same_bounds(design):
    full = curves(metrics="f1", **design)
    assert_same(curves(metrics="f1", thresholds=full["threshold"], **design), full, 1e-9)
    thin = curves(metrics="f1", max_points=9, **design)
    assert_same(thin, full.join(thin, "threshold", "semi", maintain_order="left"))


@pytest.mark.parametrize("points", [{}, {"max_points": 9}, {"thresholds": [0.4, 0.7]}])
def test_bounds_are_the_same_beyond_memory(points):
    table = partial(curves, slices=[[], "sex"], cluster="patient", weight="w", **points)
    with small_parts(90):
        in_parts = table()
    assert_same(in_parts, table(), 1e-9)


@pytest.mark.parametrize("design", [{}, {"cluster": "patient"}])
def test_the_delta_method_agrees_with_the_bootstrap(design):
    at_half = partial(curves, thresholds=0.5, metrics=["f1", "mcc", "net_benefit"], **design)
    by_formula, resampled = at_half(), at_half(ci_method="bootstrap")
    for name in ("f1", "mcc", "net_benefit"):
        se, bounds = f"{name}_se", [f"{name}_lower", f"{name}_upper"]
        assert by_formula[se].item() == pytest.approx(resampled[se].item(), rel=0.1)
        assert by_formula[bounds].row(0) == pytest.approx(resampled[bounds].row(0), abs=0.025)


def test_bounds_allow_for_false_positives_that_a_sample_lacks():
    df = pl.DataFrame({"y": [1] * 10 + [0] * 40, "s": [0.95] * 3 + [0.1] * 47})
    point = plm.curves(df, "y", "s", thresholds=0.9, metrics="net_benefit", ci=0.95)
    # Two false positives in such a sample, which is no rare event, would cost 2 * 9 / 50.
    assert point["net_benefit_lower"].item() < 3 / 50 - 2 * 9 / 50


def test_the_bootstrap_is_that_of_evaluate():
    keywords = {"by": "sex", "ci_method": "bootstrap", "resamples": 50, "lower_is_positive": True}
    table = curves(thresholds=[0.4, 0.7], metrics="f1", **keywords)
    assert_as_evaluate(table, ["recall", "f1"], **keywords)


@pytest.mark.parametrize("points", [{}, {"thresholds": range(1000), "resamples": 100_000}])
def test_too_much_resampling_is_refused(points):
    with pytest.raises(plm.InputError, match=r"at most|limit"):
        curves(ci_method="bootstrap", **points)


def test_net_benefit_is_null_where_the_threshold_is_no_probability():
    table = curves(thresholds=[-1, 0.2, 1], metrics="net_benefit")
    tp, fp = table["tp", "fp"].row(1)
    assert table["net_benefit"].to_list() == [None, pytest.approx((tp - fp / 4) / 240), None]
    assert table["net_benefit_lower"].is_null().to_list() == [True, False, True]


def test_bounds_are_the_same_on_dask(client):
    table = partial(curves, cluster="patient", max_points=9, metrics="f1")
    with small_parts(120):
        on_dask = table(executor=client)
    assert_same(on_dask, table(), 1e-9)
