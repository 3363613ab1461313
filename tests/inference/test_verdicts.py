"""The verdict on a difference: margins, ideal values, and nothing to judge."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from statsmodels.stats.multitest import multipletests

import plmetrics as plm
from plmetrics.inference.verdicts import holm
from tests.support import scored

compare = partial(plm.compare, label="y", scores=["a", "b"])


def test_holm_adjusts_each_family_apart_and_skips_nulls():
    p_values = [0.01, None, 0.04, 0.01, 0.5, 0.03, 0.2]
    table = pl.DataFrame({"p": p_values, "family": [0, 0, 0, 0, 1, 0, 1]})
    table = table.with_columns(adjusted=holm(pl.col("p")).over("family"))
    assert table["adjusted"].is_null().equals(table["p"].is_null())
    for family in table.drop_nulls().partition_by("family"):
        np.testing.assert_allclose(family["adjusted"], multipletests(family["p"], method="holm")[1])


@pytest.mark.parametrize("metric", ["roc_auc", "brier"])
@pytest.mark.parametrize(
    "sides",
    [
        {"scores": ["a", "c"]},
        {"scores": ["a", "c"], "by": "k", "average_over": "k"},
        {"scores": "mixed", "across": "sex"},
    ],
)
def test_a_verdict_changes_where_the_margin_passes_a_bound(metric, sides):
    df = scored(3000).with_columns(mixed=pl.when(sex="F").then("a").otherwise("c"))
    call = partial(compare, df, metrics=metric, **sides)
    near, far = sorted(np.abs(call().select("lower", "upper").row(0)))
    margins = [0, near * 0.999, near * 1.001, far * 0.999, far * 1.001]
    verdicts = [call(margin=margin)["verdict"].item() for margin in margins]
    assert verdicts == ["worse", "worse", "inconclusive", "inconclusive", "equivalent"]


@pytest.mark.parametrize(("rows", "verdict"), [(20, "inconclusive"), (200, "equivalent")])
def test_agreement_on_a_few_rows_does_not_show_equivalence(rows, verdict):
    assert compare(scored(rows).with_columns(b="a"), margin=0.01)["verdict"].item() == verdict


@pytest.mark.parametrize(
    ("baseline", "model", "verdict"),
    [(1.0, 1.5, "worse"), (1.0, 0.6, "worse"), (0.6, 1.1, "better"), (0.9, 1.125, "inconclusive")],
)
@pytest.mark.parametrize("across", [False, True])
def test_nearer_an_ideal_value_is_better(baseline, model, verdict, across):
    """The last pair's ratios of observed to expected differ clearly, and are equally far from 1."""
    df = scored(5000).with_columns(a=pl.col("y").mean() * baseline, b=pl.col("y").mean() * model)
    options = {"metrics": "observed_to_expected"}
    if across:
        df = df.unpivot(["a", "b"], index="y", variable_name="side", value_name="s")
        options |= {"scores": "s", "across": "side"}
    table = compare(df, **options)
    assert table["p_value"].item() < 0.001
    assert table["verdict"].item() == verdict


def test_there_is_no_verdict_on_nothing():
    df = scored(40)
    for rows in (df.clear(), df.filter(y=0), df.filter(y=1)):
        assert compare(rows, margin=0.5)["verdict"].to_list() == [None]
    one_positive = pl.concat([df.filter(y=0), df.filter(y=1).head(1)])
    assert compare(one_positive).select("se", "verdict").row(0) == (None, "inconclusive")


@pytest.mark.parametrize("margin", [-0.01, float("nan"), float("inf"), "1%", True])
def test_a_bad_margin_is_explained(margin):
    with pytest.raises(plm.InputError, match="`margin`"):
        compare(scored(40), margin=margin)
