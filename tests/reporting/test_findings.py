"""What a report concludes of the models, from synthetic data whose truth is known."""

import datetime

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from plmetrics.reporting.periods import is_time
from plmetrics.reporting.topics import segments, trend
from tests.reporting.pages import AUDIT, PAYMENTS, SAMPLE, binormal, findings, tables_of, text_of
from tests.support import scored

ROWS = scored(3000)
INDEX = np.arange(6000)


def test_the_samples_have_the_faults_that_they_were_made_with():
    found = findings(SAMPLE, **AUDIT)
    assert [finding.headline for finding in found.values()] == [
        "“boosted” is best on average precision, and not significantly behind on ROC AUC",
        "“boosted” is significantly weak in “region: islands”",
        "Outcomes are significantly worse for “age: under 25”",
    ]
    assert found["Models"].details[0].startswith("On average precision, “boosted”")

    options = {"time": "time", "features": ["region", "channel"], "cluster": "customer"}
    found = findings(PAYMENTS, label="fraud", scores=["linear", "boosted"], **options)
    assert found["Trend"].headline == "“boosted” has been worse since 2025-03-02"
    assert "'west' AND \"channel\" = 'app', the ROC AUC of “boosted”" in found["Slices"].details[0]
    assert found["Models"].headline.endswith("but it has got worse")
    assert found["Models"].tone == ""


@pytest.mark.parametrize(
    ("options", "headline"),
    [
        ({"scores": ["c", "a", "b"]}, "“a” is the best model, by a significant margin"),
        ({"scores": ["c", "a"], "metrics": "brier"}, "“a” is the best model, by a significant"),
        ({"scores": ["c", "a", pl.col("a").alias("copy")]}, "No model is significantly ahead"),
        ({"scores": ["c", "a"], "ci": None}, "“a” has the best figures, untested"),
        ({"scores": ["b", pl.col("a") / 9], "metrics": ["gini", "brier"]}, "The best model dep"),
        ({"scores": "a"}, "“a” ranks significantly better than chance"),
        ({"scores": pl.col("id") % 7}, "“id” is not shown to rank better than chance"),
        ({"scores": [pl.col("id") % 7, pl.lit(0.5)]}, "No model is shown to rank better"),
        ({"scores": -pl.col("a")}, "The scores of “a” run backwards"),
        ({"scores": [-pl.col("a"), "b"]}, "No winner: the scores of “a” run backwards"),
        ({"scores": [-pl.col("a"), "b"], "ci": None}, "No winner"),
        ({"scores": [-pl.col("a"), "b"], "lower_is_positive": "a"}, "“a” is the best model"),
    ],
)
def test_the_verdict_on_the_models(options, headline):
    first, *_ = findings(ROWS, **options).values()
    assert first.headline.startswith(headline)


def test_credit_scores_that_run_backwards_have_no_winner_and_no_all_clear():
    rows = binormal(3000, strong=-1.35, weak=-0.47).with_columns(k=pl.col("id") % 3)
    options = {"scores": ["weak", "strong"], "by": "k", "sensitive": "k", "favorable": "selected"}
    found = findings(rows, **options)
    assert (found["Models"].tone, list(found)) == ("warn", ["Models", "Fairness"])
    assert "set lower_is_positive (--lower-is-positive" in text_of(found["Models"])
    assert f"it is {roc_auc_score(rows['y'], -rows['strong']):.3f}" in text_of(found["Models"])
    assert "is met" not in text_of(found["Fairness"])
    turned = findings(rows, **options, lower_is_positive=True)
    assert turned["Models"].headline.startswith("“strong” is the best model")
    assert "remove lower_is_positive" in text_of(findings(ROWS, lower_is_positive=True)["Model"])


def test_models_are_tested_against_the_baseline_and_the_leader():
    finding = findings(ROWS, scores=["a", "b", "c"], baseline="b", metrics="roc_auc")["Models"]
    assert "That lead is significant (p < 0.001)" in finding.details[0]
    assert finding.details[1] == (
        "Significantly better than the baseline “b”: “a” on ROC AUC. "
        "Significantly worse than the baseline “b”: “c” on ROC AUC."
    )


@pytest.mark.parametrize("layout", ["wide", "long", "no intervals"])
def test_a_model_cannot_win_by_skipping_the_hard_rows(layout):
    is_hard = INDEX % 2 == 0
    rows = binormal(6000, full=np.where(is_hard, 0, 2.2), partial=1.6).with_columns(
        region=np.where(is_hard, "hard", "easy"),
        partial=pl.when(pl.Series(~is_hard)).then("partial"),
    )
    options = {"scores": ["full", "partial"], "by": "region", "missing": "drop"}
    easy = rows.filter(~is_hard)
    if layout == "long":
        rows = rows.unpivot(options["scores"], index=["y", "id", "region"], variable_name="model")
        options |= {"scores": "value", "by": ["region", "model"], "id": "id"}
    found = findings(rows, **options, ci=None if layout == "no intervals" else 0.95)
    assert "“full”" in found["Models"].headline
    assert f"“full” has {roc_auc_score(easy['y'], easy['full']):.3f}" in found["Models"].details[0]
    assert found["Missing"].details[0] == (
        "For “partial”, 3,000 of 6,000 rows were dropped (50.0%), including all of “region: hard”."
    )
    assert "“partial” scores too few rows to judge in “region: hard”." in found["Segments"].details


def test_models_on_different_rows_that_cannot_be_paired_have_no_winner():
    long = ROWS.unpivot(["a", "c"], index="y", variable_name="model").slice(100)
    assert findings(long, scores="value", by="model")["Models"].headline.startswith("No winner")


def test_the_winner_s_weak_segments_come_first():
    store = INDEX % 10
    rows = binormal(6000, poor=np.where(store < 5, -0.5, 2), best=np.where(store == 7, 1, 2.5))
    tables = tables_of(rows.with_columns(store=store), scores=["poor", "best"], by="store")
    finding = segments.finding(tables)
    assert finding.headline == "“best” is significantly weak in “store: 7”"
    assert finding.details[0].startswith("In “store: 7”, “best”")
    assert segments.section(tables).grids[0].rows[0][0].text == "store: 7"


def test_noise_among_many_segments_and_groups_is_not_a_finding():
    rows = scored(30_000).with_columns(g=pl.col("id") % 200, k=pl.col("id") % 100)
    found = findings(rows, by="g", sensitive="k", threshold=0.5)
    assert found["Segments"].headline == "No segment is significantly weak"
    assert found["Fairness"].headline == "No group differs significantly from its reference group"


def test_a_tiny_segment_is_neither_the_weakest_nor_cleared():
    tiny = pl.DataFrame({"y": [1, 1, 0, 0], "g": "tiny", "a": [0.1, 0.2, 0.8, 0.9]})
    weak = ROWS.select("y", "g", a=pl.when(g="south").then("c").otherwise("a"))
    finding = findings(pl.concat([weak, tiny]), by="g")["Segments"]
    assert finding.headline == "“a” is significantly weak in “g: south”"
    assert finding.details[-1].endswith("1 of 5 segments.")
    finding = findings(pl.concat([ROWS[tiny.columns], tiny]), by="g")["Segments"]
    assert finding.headline == "No weakness was found, but not every segment can be judged"


@pytest.mark.parametrize(
    ("options", "topic", "headline"),
    [
        ({"by": pl.lit("all")}, "Segments", "There is only one segment"),
        ({"by": pl.col("id") % 50, "scores": "c"}, "Segments", "The segments are too small to"),
        ({"time": pl.col("id") // 10, "every": None}, "Trend", "The periods are too small"),
        ({"time": pl.lit(1), "every": None}, "Trend", "No period after the reference"),
        ({"time": pl.col("id") // 300, "every": None}, "Trend", "No significant decline"),
        ({"across": pl.col("id") > 2995}, "Samples", "Not every sample can be judged"),
        ({"across": "sex"}, "Samples", "No model is significantly worse than in “sex: F”"),
        ({"features": "g", "data": ROWS.head(100)}, "Slices", "The data is too small"),
        ({"features": "g"}, "Slices", "The search found no significantly weak slice"),
    ],
)
def test_an_all_clear_needs_a_test_that_could_have_failed(options, topic, headline):
    assert findings(**{"data": ROWS, **options})[topic].headline.startswith(headline)


def test_days_in_by_are_a_trend_in_time_order():
    day = np.arange(45_000) % 90
    rows = binormal(45_000, a=np.where(day < 60, 2, 1.5))
    rows = rows.with_columns(when=pl.date(2025, 1, 1) + pl.duration(days=pl.Series(day)))
    tables = tables_of(rows, by="when")
    assert trend.finding(tables).headline == "“a” has been worse since 2025-03-02"
    assert segments.finding(tables) is None
    days = [row[0].text for row in trend.section(tables).grids[0].rows]
    assert days == sorted(map(str, rows["when"].unique()))


def test_a_decline_that_has_ended_is_not_called_lasting():
    day = np.arange(30_000) % 60
    rows = binormal(30_000, a=np.where((day >= 25) & (day < 52), 1, 2)).with_columns(day=day)
    finding = findings(rows, by="day")["Trend"]
    assert finding.headline == "“a” was significantly worse in 27 periods"
    assert "back near the reference" in finding.details[0]
    assert "(between 25 and 51)" in finding.details[0]


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("when", [datetime.datetime(2025, 1, 1, hour) for hour in range(5)], True),
        ("cohort", [f"2025-0{month}" for month in range(1, 6)], True),
        ("day", range(5), True),
        ("Week_Number", range(5), True),
        ("day", range(3), False),
        ("day_of_week", range(5), False),
        ("weekday", range(5), False),
        ("store", [str(number) for number in range(2001, 2006)], False),
        ("month", ["Jan", "Feb", "Mar", "Apr", "May"], False),
    ],
)
def test_which_keys_are_times(name, values, expected):
    assert is_time(pl.Series(name, values)) is expected


def test_samples_are_compared_and_never_pooled():
    is_later = INDEX >= 4000
    rows = binormal(6000, new=np.where(is_later, 0.5, 2), old=1.2)
    rows = rows.with_columns(sample=np.where(is_later, "test", "train"))
    found = findings(rows, scores=["new", "old"], across="sample", baseline="train")
    assert found["Models"].headline == "The best model depends on the sample"
    assert found["Samples"].headline == (
        "“new” is significantly worse in “sample: test” than in “sample: train”"
    )
    later, earlier = (
        roc_auc_score(part["y"], part["new"]) for part in (rows[4000:], rows.head(4000))
    )
    assert f"has {later:.3f}, against {earlier:.3f}" in text_of(found["Samples"])


def test_clusters_keep_repeated_rows_from_deciding_the_winner():
    repeated = pl.concat([binormal(150, seed=3, a=1, b=1)] * 40)
    assert findings(repeated, scores=["a", "b"], metrics="roc_auc")["Models"].tone == "good"
    clustered = findings(repeated, scores=["a", "b"], metrics="roc_auc", cluster="id")
    assert clustered["Models"].headline.startswith("No model is significantly ahead")
