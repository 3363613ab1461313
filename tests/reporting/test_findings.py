"""What a report concludes from synthetic data whose truth is known."""

import numpy as np
import polars as pl
import pytest

from plmetrics.reporting import models
from plmetrics.reporting.groups import Groups
from plmetrics.reporting.segments import Segments
from plmetrics.reporting.tables import gather
from tests.reporting.pages import AUDIT, SAMPLE
from tests.support import scored

ROWS = scored(4000)


def tables(rows=ROWS, **options):
    return gather(rows, **{"label": "y", "scores": "a", **options})


def test_the_sample_has_the_faults_that_it_was_made_with():
    found = gather(SAMPLE, **AUDIT)
    assert models.finding(found).headline == (
        "“boosted” is best on average precision, and not significantly behind on ROC AUC"
    )
    weak = Segments.of(found).finding()
    assert weak.headline == "“boosted” is significantly weak in “region: islands”"
    assert Groups.of(found).finding().headline.endswith("reference for “age: under 25”")


@pytest.mark.parametrize(
    ("options", "headline"),
    [
        ({"scores": ["c", "a", "b"]}, "“a” is the best model, by a significant margin"),
        ({"scores": ["c", "a"], "metrics": "brier"}, "“a” is the best model, by a significant"),
        ({"scores": ["c", "a", pl.col("a").alias("copy")]}, "No model is significantly ahead"),
        ({"scores": ["c", "a"], "ci": None}, "“a” has the best figures, untested"),
        (
            {"scores": ["b", (pl.col("a") / 9)], "metrics": ["gini", "brier"]},
            "The best model depends",
        ),
        ({"scores": "a"}, "“a” ranks significantly better than chance"),
        ({"scores": -pl.col("a")}, "“a” is not shown to rank better than chance"),
    ],
)
def test_the_verdict_on_the_models(options, headline):
    assert models.finding(tables(**options)).headline.startswith(headline)


def test_models_are_tested_against_the_baseline_and_the_leader():
    finding = models.finding(tables(scores=["a", "b", "c"], baseline="b", metrics="roc_auc"))
    assert "That lead is significant (p < 0.001)" in finding.details[0]
    assert finding.details[1] == (
        "Significantly better than the baseline “b”: “a” on ROC AUC. "
        "Significantly worse than the baseline “b”: “c” on ROC AUC."
    )


def test_noise_among_many_segments_and_groups_is_not_a_finding():
    rows = scored(30_000).with_columns(g=pl.col("id") % 500, k=pl.col("id") % 100)
    found = tables(rows, by="g", sensitive="k")
    assert found.evaluation["roc_auc"].min() < 0.65
    assert Segments.of(found).finding().headline == "No segment is significantly weak"
    assert Groups.of(found).finding().headline == "No gap between groups is significant"


def test_a_tiny_segment_is_not_called_the_weakest():
    rows = ROWS.select("y", "g", a=pl.when(g="south").then("c").otherwise("a"))
    tiny = pl.DataFrame({"y": [1, 1, 0, 0], "g": "tiny", "a": [0.1, 0.2, 0.8, 0.9]})
    finding = Segments.of(tables(pl.concat([rows, tiny]), by="g")).finding()
    assert finding.headline == "“a” is significantly weak in “g: south”"
    assert finding.details[-1].endswith("1 of 5 segments.")


def test_the_four_fifths_rule_follows_the_favourable_outcome():
    rows = ROWS.with_columns(a=pl.col("a") * np.where(ROWS["sex"] == "F", 0.7, 1))
    audit = {"sensitive": "sex", "threshold": 0.5, "reference": {"sex": "M"}}
    harmed, helped = (
        Groups.of(tables(rows, favorable=own, **audit)).finding()
        for own in ("selected", "unselected")
    )
    assert harmed.headline == "Outcomes fail the four-fifths rule for “sex: F”"
    assert helped.details[0].startswith("The four-fifths rule is met")


def test_groups_that_cannot_be_compared_do_not_read_as_fair():
    finding = Groups.of(tables(sensitive=pl.col("id") < 5, threshold=0.5)).finding()
    assert finding.headline == "There are no two groups to compare"
    assert finding.details == ["Too small to judge, with fewer than 30 rows: 1 group."]
