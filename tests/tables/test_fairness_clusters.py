"""`fairness` with clusters, which may have rows in several groups."""

from functools import partial

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import plmetrics as plm
from tests.support import assert_same, scored, small_parts
from tests.tables.audits import audit

clustered = partial(audit, cluster="id", ci=0.95, resamples=50)


def twins(rows=300):
    """Each cluster has a row in both groups, and the two have almost the same score."""
    df = scored(rows).with_columns(g=pl.lit("first"))
    return pl.concat(
        [df, df.with_columns(g=pl.lit("second"), a=0.9 * pl.col("a") + 0.1 * pl.col("b"))]
    )


def test_a_difference_has_the_standard_error_of_a_clustered_regression():
    df = twins()
    table = clustered(df, metrics="selection_rate", favorable="selected")
    design = sm.add_constant((df["g"] == "second").cast(float).to_numpy())
    fit = sm.OLS((df["a"] >= 0.5).cast(float).to_numpy(), design).fit(
        cov_type="cluster", cov_kwds={"groups": df["id"].to_numpy()}
    )
    assert table["selection_rate_difference_se"][1] == pytest.approx(fit.bse[1], rel=0.01)
    independent = audit(df, metrics="selection_rate", favorable="selected", ci=0.95)
    assert table["impact_ratio_se"].max() < independent["impact_ratio_se"].max() / 2


@pytest.mark.parametrize("metric", ["roc_auc", "ks", "bpsn_auc"])
def test_shared_clusters_narrow_a_difference_and_a_ratio(metric):
    paired, independent = (
        clustered(twins(), metrics=metric),
        audit(twins(), metrics=metric, ci=0.95, resamples=50),
    )
    assert paired[metric].to_list() == pytest.approx(independent[metric].to_list())
    for name in (f"{metric}_difference", f"{metric}_ratio"):
        width = (pl.col(f"{name}_upper") - pl.col(f"{name}_lower")).max()
        assert paired.select(width).item() < 0.7 * independent.select(width).item()


def test_a_subgroup_auc_is_the_clustered_area_of_the_rows_that_it_pairs():
    df = scored().with_columns(pl.col("id") // 4, pl.col("g").replace("west", None))
    df = df.remove(g="east", sex="F")
    options = {"by": "sex", "weight": "w", "cluster": "id", "ci": 0.95}
    table = audit(df, scores=["a", "b"], metrics=["bpsn_auc", "bnsp_auc"], **options)
    assert table.height == 14
    for name, label, group in (("bpsn_auc", 0, "south"), ("bnsp_auc", 1, None)):
        pairs = df.filter(pl.col("g").eq_missing(group) == (pl.col("y") == label))
        expected = plm.evaluate(pairs, "y", ["a", "b"], metrics="roc_auc", **options)
        found = table.filter(pl.col("g").eq_missing(group)).select(f"^{name}(_se|_lower|_upper)?$")
        np.testing.assert_allclose(found.to_numpy(), expected.select("^roc_auc.*$").to_numpy())


def test_one_row_for_each_cluster_changes_almost_nothing():
    options = {"sensitive": [[], "sex"], "metrics": ["recall", "roc_auc", "bnsp_auc"]}
    errors = [
        table.select("^.*_se$").to_numpy()
        for table in (clustered(scored(1500), **options), audit(scored(1500), ci=0.95, **options))
    ]
    np.testing.assert_allclose(*errors, rtol=0.02)


@pytest.mark.parametrize("cluster", [None, "id"])
def test_results_do_not_depend_on_the_memory_or_the_format(cluster):
    df = twins(150)
    options = {"metrics": ["fpr", "bpsn_auc"], "cluster": cluster, "favorable": "selected"}
    expected = clustered(df, scores=["a", "b"], **options)
    long = df.unpivot(["a", "b"], index=["y", "g", "id"], variable_name="model")
    assert_same(clustered(long, scores="value", by="model", **options), expected, 1e-9)
    with small_parts(120):
        assert_same(clustered(df, scores=["a", "b"], **options), expected, 1e-9)


def test_too_many_groups_for_a_clustered_subgroup_auc_are_refused():
    with pytest.raises(plm.InputError, match="600 groups"):
        clustered(scored(), sensitive=pl.col("id").alias("person"), metrics="bpsn_auc")


@pytest.mark.parametrize(("cluster", "metric"), [(None, "bpsn_auc"), ("id", "fpr")])
def test_results_are_the_same_on_dask(client, cluster, metric):
    call = partial(clustered, twins(150), by="k", metrics=metric, cluster=cluster)
    assert_same(call(executor=client), call(), 1e-9)
