"""What a report concludes of sensitive groups."""

import numpy as np
import polars as pl
import pytest

from plmetrics.reporting.topics import audit, fairness
from plmetrics.reporting.wording import ratio
from tests.reporting.pages import findings, tables_of, text_of
from tests.support import scored

ROWS = scored(3000)
# Half of the women are approved, and three quarters of the men, who are slightly fewer.
LOANS = pl.DataFrame(
    {"sex": ["F"] * 1020 + ["M"] * 980, "a": [1.0, 0.0] * 510 + [1.0, 1.0, 1.0, 0.0] * 245}
).with_columns(y=np.random.default_rng(0).random(2000) < 0.5)


@pytest.mark.parametrize("reference", [None, {"sex": "F"}, {"sex": "M"}])
def test_the_rule_is_judged_against_the_best_treated_group_whatever_the_reference(reference):
    options = {"sensitive": "sex", "threshold": 0.5, "favorable": "selected"}
    tables = tables_of(LOANS, reference=reference, **options)
    finding = fairness.finding(tables)
    assert finding.headline == "Outcomes fail the four-fifths rule for “sex: F”"
    assert finding.details[0].startswith(
        "“a” treats “sex: F” worse: it is selected 50.0% of the time, against 75.0% for “sex: M”, "
        "the best-treated group. That is an impact ratio of 0.67"
    )
    women, men = audit.section(tables).grids[0].rows
    assert (women[3].tone, women[-1].tone) == ("warn", "warn")
    assert "warn" not in [cell.tone for cell in men]


def test_who_is_treated_worse_follows_the_favourable_outcome():
    options = {"sensitive": "sex", "threshold": 0.5, "favorable": "unselected"}
    assert findings(LOANS, **options)["Fairness"].headline.endswith("rule for “sex: M”")


@pytest.mark.parametrize(
    ("options", "who"),
    [
        ({"scores": pl.col("a") / 3}, "nobody"),
        ({"threshold": 0}, "everybody"),
        ({"threshold": 1, "lower_is_positive": True, "scores": 1 - pl.col("a")}, "everybody"),
    ],
)
@pytest.mark.parametrize("favorable", ["selected", "unselected"])
def test_a_threshold_that_selects_nobody_or_everybody_gives_no_all_clear(options, who, favorable):
    finding = findings(ROWS, sensitive="sex", favorable=favorable, **options)["Fairness"]
    assert finding.headline.startswith("Fairness cannot be judged")
    assert f"selects {who}" in finding.details[0]
    assert "is met" not in text_of(finding)


def test_the_rule_is_met_only_where_it_could_have_failed():
    options = {"scores": ["a", "b"], "sensitive": "sex", "favorable": "unselected"}
    text = text_of(findings(ROWS, threshold={"a": 0.95, "b": 0.5}, **options)["Fairness"])
    assert "says nothing of “a”" in text
    assert "is met for “b”:" in text


def test_groups_that_cannot_be_compared_do_not_read_as_fair():
    finding = findings(ROWS, sensitive=pl.col("id") < 5, threshold=0.5)["Fairness"]
    assert finding.headline == "There are no two groups to compare"
    assert finding.details == ["Too small to judge, with fewer than 30 rows: “id: True”."]


@pytest.mark.parametrize(
    ("size", "expected"),
    [(25, "treats “group: few” worse"), (2, "on too few rows to be sure: “group: few”")],
)
def test_a_small_group_that_is_never_selected_is_not_passed_over(size, expected):
    is_few = pl.col("id") < size
    rows = ROWS.with_columns(
        group=pl.when(is_few).then(pl.lit("few")).otherwise("sex"),
        a=pl.when(is_few).then(0).otherwise("a"),
    )
    finding = findings(rows, sensitive="group", threshold=0.5, favorable="selected")["Fairness"]
    assert expected in text_of(finding)
    assert "is met for “a”:" not in text_of(finding)


def test_a_headline_names_the_model_if_it_is_not_the_winner():
    rows = ROWS.with_columns(c=pl.when(sex="F").then(pl.col("c") / 2).otherwise("c"))
    options = {"sensitive": "sex", "threshold": 0.4, "favorable": "selected"}
    assert findings(rows, scores=["a", "c"], **options)["Fairness"].headline.endswith("with “c”")


def test_rates_that_cannot_be_tested_are_not_cleared():
    finding = findings(ROWS.with_columns(y=0), sensitive="sex", threshold=0.5)["Fairness"]
    assert finding.headline == "No significant gap was found, but not everything can be judged"


def test_a_failing_ratio_is_never_written_as_four_fifths():
    assert [ratio(value) for value in (0.79996, 0.794, 0.8)] == ["0.799", "0.794", "0.80"]


def test_an_attribute_with_one_group_gets_no_all_clear():
    finding = findings(ROWS.filter(sex="F"), sensitive=["sex", "g"], threshold=0.5)["Fairness"]
    assert finding.headline == "No significant gap was found, but not everything can be judged"
    assert "Not compared, for lack of another group: “sex: F”." in finding.details


def test_a_group_that_was_dropped_is_named():
    rows = ROWS.with_columns(a=pl.when(pl.col("g").ne_missing("south")).then("a"))
    found = findings(rows, sensitive="g", threshold=0.5, missing="drop")
    assert found["Missing"].details[0].endswith("including all of “g: south”.")
    assert "fewer than 30 rows: “g: south”." in text_of(found["Fairness"])


def test_a_rule_that_is_met_names_a_favoured_group_that_does_not_count():
    is_rare = pl.col("id") < 50
    rows = ROWS.with_columns(
        sex=pl.when(is_rare).then(pl.lit("X")).otherwise("sex"),
        a=pl.when(is_rare).then(1).otherwise("a"),
    )
    finding = findings(rows, sensitive="sex", threshold=0.5, favorable="selected")["Fairness"]
    assert "It would not be met against “sex: X”" in text_of(finding)
