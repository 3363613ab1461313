"""The correlation of estimates whose groups share clusters."""

import numpy as np
import polars as pl
import pytest

import plmetrics as plm
from tests.inference.test_clusters import cluster_effects, clustered
from tests.support import assert_same, small_parts


def audit(df, metrics, **options):
    options |= {"sensitive": "sex", "reference": {"sex": "M"}, "threshold": 0.5, "weight": "w"}
    return plm.fairness(df, "y", "a", metrics=metrics, ci=0.95, cluster="customer", **options)


@pytest.mark.parametrize(
    ("metric", "tolerance"), [("roc_auc", 1e-6), ("recall", 1e-6), ("lift", 1e-6), ("f1", 0.06)]
)
def test_clusters_that_span_two_groups_count_in_their_difference(metric, tolerance):
    df = clustered()
    table = audit(df, metric, resamples=2000)
    women, men = table[f"{metric}_se"]
    se = table[f"{metric}_difference_se"][0]
    first, second = (cluster_effects(df.filter(sex=sex), [metric])[:, 0] for sex in "FM")
    expected = first @ second / np.sqrt((first @ first) * (second @ second))
    correlation = (women**2 + men**2 - se**2) / (2 * women * men)
    assert correlation == pytest.approx(expected, abs=tolerance)


def test_groups_that_are_copies_within_each_cluster_differ_by_exactly_nothing():
    df = pl.concat(clustered().with_columns(sex=pl.lit(sex)) for sex in "FM")
    errors = audit(df, ["roc_auc", "fpr", "ks"], resamples=50).select("^.*_difference_se$")
    assert errors.row(0) == pytest.approx((0, 0, 0), abs=1e-7)


def test_the_correlation_is_the_same_beyond_memory():
    df, metrics = clustered(900), ["roc_auc", "recall", "f1"]
    expected = audit(df, metrics, resamples=20)
    with small_parts(300):
        assert_same(audit(df.reverse(), metrics, resamples=20), expected, 1e-10)
