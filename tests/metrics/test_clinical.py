"""The calibration fits against statsmodels, and the net benefit against dcurves."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.special import logit

import plmetrics as plm
from tests.oracles import reference
from tests.support import assert_same, scored, small_parts

FITS = ["calibration_slope", "calibration_intercept"]


@pytest.mark.parametrize("weight", [None, "k"])
def test_calibration_fits_equal_statsmodels(weight):
    df = scored(2000)
    table = plm.evaluate(df, "y", ["a", "c"], by="g", weight=weight, metrics=FITS)
    for row in table.iter_rows(named=True):
        rows = df.filter(g=row["g"])
        y, logits = rows["y"].to_numpy(), logit(rows[row["model"]].to_numpy())
        common = {"family": sm.families.Binomial(), "freq_weights": weight and rows["k"].to_numpy()}
        slope = sm.GLM(y, sm.add_constant(logits), **common).fit(tol=1e-13).params[1]
        intercept = sm.GLM(y, np.ones(len(y)), offset=logits, **common).fit(tol=1e-13).params[0]
        assert [row[name] for name in FITS] == pytest.approx([slope, intercept], abs=1e-9)


def test_calibration_fits_do_not_need_the_rows_in_memory():
    df, options = scored(500), {"slices": [[], "g"], "weight": "w", "metrics": FITS}
    with small_parts(120):
        in_parts = plm.evaluate(df, "y", "a", **options)
    assert_same(in_parts, plm.evaluate(df, "y", "a", **options))


@pytest.mark.parametrize(
    ("y", "s", "has_slope"),
    [
        ([0, 0, 1, 1], [0.1, 0.2, 0.3, 0.4], False),
        ([1, 1, 0, 0], [0.1, 0.2, 0.3, 0.4], False),
        ([0, 0, 1, 1], [0.1, 0.2, 0.2, 0.4], False),
        ([0, 1, 0, 1], [0.3, 0.3, 0.3, 0.3], False),
        ([0, 1, 0], [0.1, 0.2, 0.9], True),
        ([0, 1, 0, 1, 1], [0, 0, 1, 1, 1], True),
        ([0, 1, 0, 1], [1e-9, 2e-9, 3e-9, 1e-30], True),
    ],
    ids=["apart", "reversed", "touching", "constant", "one positive", "certain", "far off"],
)
def test_calibration_fits_on_awkward_scores(y, s, has_slope):
    row = plm.evaluate(pl.DataFrame({"y": y, "s": s}), "y", "s", metrics=FITS).row(0, named=True)
    assert (row["calibration_slope"] is not None) == has_slope
    for name in FITS:
        assert row[name] == pytest.approx(reference(name, y, s), abs=1e-10)


def test_net_benefit_equals_dcurves():
    # From `dcurves.dca` 1.1.7 on the same rows.
    expected = {0.05: 0.219263157895, 0.2: 0.1, 0.5: -0.02, 0.8: 0.016}
    df = scored(500)
    for threshold, value in expected.items():
        assert plm.net_benefit(df["y"], df["a"], threshold=threshold) == pytest.approx(value)
    curve = plm.curves(df, "y", "a", thresholds=list(expected), metrics="net_benefit")
    assert dict(curve["threshold", "net_benefit"].rows()) == pytest.approx(expected)
