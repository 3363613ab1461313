"""The counts that the threshold control holds, against brute force."""

import numpy as np
import polars as pl
import pytest

import plmetrics as plm
from plmetrics.reporting import lookups
from tests.reporting.pages import tables_of
from tests.support import assert_same, scored

ROWS = scored(3000)


@pytest.mark.parametrize("is_complete", [True, False])
@pytest.mark.parametrize(
    ("score", "options"),
    [
        (pl.col("a"), {}),
        (pl.col("a").round(3).cast(pl.Float32), {"weight": "w"}),
        ((850 - 550 * pl.col("a")).cast(pl.Int32), {"lower_is_positive": True}),
        (pl.when(id=0).then(np.inf).otherwise(pl.col("a").log()), {}),
        (pl.lit(0.25), {}),
    ],
    ids=["probability", "float32", "credit", "infinite", "constant"],
)
def test_every_point_is_exact(score, options, is_complete, monkeypatch):
    if not is_complete:
        monkeypatch.setattr(lookups, "_POINTS_PER_CURVE", 2000)
    rows = ROWS.with_columns(a=score)
    (lookup,) = tables_of(rows, ci=None, **options).lookups
    assert lookup.is_complete == is_complete

    scores, y = rows["a"].to_numpy(), rows["y"].to_numpy()
    weights = rows["w"].to_numpy() if "weight" in options else np.ones(len(y))
    points = lookup.points.slice(1)
    thresholds = points["threshold"].to_numpy()[:, None]
    if scores.dtype == np.float32:
        thresholds = thresholds.astype(np.float32)
    selected = scores <= thresholds if "lower_is_positive" in options else scores >= thresholds
    assert points["tp"].to_numpy() == pytest.approx(selected @ (weights * y))
    assert points["fp"].to_numpy() == pytest.approx(selected @ (weights * (1 - y)))
    assert (lookup.points["tp"][0], selected[-1].all()) == (0, True)
    assert lookup.histogram["positives"].sum() == pytest.approx(weights @ y)
    assert lookup.histogram["negatives"].sum() == pytest.approx(weights @ (1 - y))
    deciles = plm.gains(rows, "y", "a", **options)
    assert_same(lookup.deciles, deciles[lookup.deciles.columns], 1e-9)


def test_a_long_curve_keeps_the_round_thresholds_and_numbers_of_alerts():
    rows = scored(40_000)
    (lookup,) = tables_of(rows, ci=None).lookups
    assert {0.5, 0.37, 0.123, 0.05} <= set(lookup.points["threshold"])
    assert {1, 77, 500, 1234, 2500, 30_000} <= set(lookup.points["tp"] + lookup.points["fp"])
    edges = [0, *lookup.histogram["start"].sort()[1:], 1]
    expected, _ = np.histogram(rows.filter(y=1)["a"], edges)
    assert lookup.histogram.sort("start")["positives"].to_list() == expected.tolist()
