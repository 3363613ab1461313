"""What a report concludes of the models, from synthetic data whose truth is known."""

import datetime

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from plmetrics import InputError
from plmetrics.reporting.periods import is_time
from plmetrics.reporting.topics import segments, trend
from tests.reporting.pages import AUDIT, PAYMENTS, SAMPLE, binormal, findings, tables_of, text_of
from tests.support import scored

ROWS = scored(3000)
INDEX = np.arange(6000)
SELECTS_ALL = {"metrics": "recall", "threshold": 0}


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
        ({"scores": ["a", "b"], "metrics": "recall", "threshold": {"a": 0.5, "b": 0}}, "No winner"),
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


def test_a_useless_model_that_is_unlucky_does_not_run_backwards():
    rows = binormal(6000, a=-0.08)
    assert tables_of(rows).overall["roc_auc_upper"].item() < 0.5
    assert findings(rows)["Model"].headline == "“a” is not shown to rank better than chance"


def test_a_sample_in_which_a_model_runs_backwards_has_no_winner():
    rows = binormal(6000, a=np.where(INDEX % 2, 1.5, -1.5), b=0.5).with_columns(half=INDEX % 2)
    finding = findings(rows, scores=["a", "b"], across="half")["Models"]
    assert finding.details[0].startswith("In “half: 0”: No winner: the scores of “a” run backwards")
    assert finding.tone == "warn"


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
    assert found["Missing"].headline.startswith("50.0% of a model's rows")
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
        ({"features": [pl.lit(1), pl.col("id").cast(pl.String)]}, "Slices", "The features do not"),
        ({"features": ["g", pl.lit("all")]}, "Slices", "No weak slice was found, but not every"),
        ({"features": "sex", "cluster": "sex"}, "Slices", "The search is too uncertain"),
        ({"features": "g", "scores": pl.lit(0.5)}, "Slices", "The search is too uncertain"),
        ({"features": "id", "data": ROWS.head(400)}, "Slices", "The search found no significantly"),
        ({"features": "g", **SELECTS_ALL}, "Slices", "No slice can be weak"),
        ({"across": "sex", **SELECTS_ALL}, "Samples", "Not every sample can be judged"),
        ({"time": "k", "every": None, **SELECTS_ALL}, "Trend", "The trend of “a” says nothing"),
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


@pytest.mark.parametrize("keyword", ["time", "by"])
def test_numbered_text_is_put_in_the_order_of_time(keyword):
    week = INDEX % 12 + 1
    rows = binormal(6000, a=np.where(week < 9, 2.2, 0.8))
    rows = rows.with_columns(week=pl.format("week {}", pl.Series(week)))
    found = findings(rows, every=None, **{keyword: "week"})
    assert found["Trend"].headline == "“a” has been worse since week 9"


@pytest.mark.parametrize("periods", [["Jan", "Feb", "Mar"], ["11/2024", "12/2024", "01/2025"]])
def test_text_of_unknown_order_is_no_time(periods):
    with pytest.raises(InputError, match="order is not known"):
        findings(ROWS.with_columns(month=pl.Series(periods * 1000)), time="month", every=None)


@pytest.mark.parametrize("layout", ["wide", "long"])
@pytest.mark.parametrize(
    ("is_scored", "headline"),
    [
        (pl.col("day") < 9, "No significant decline was found up to period 8"),
        (pl.col("day") >= 6, "No decline was found, but “a” cannot be judged"),
    ],
)
def test_the_trend_clears_a_model_only_where_it_has_scores(layout, is_scored, headline):
    rows = binormal(6000, a=2, b=1).with_columns(day=INDEX % 12)
    rows, options = rows.with_columns(a=pl.when(is_scored).then("a")), {"scores": ["a", "b"]}
    if layout == "long":
        rows = rows.unpivot(["a", "b"], index=["y", "day"], variable_name="model").drop_nulls()
        options = {"scores": "value", "by": "model"}
    found = findings(rows, time="day", every=None, missing="drop", **options)
    assert found["Trend"].headline == headline


def test_an_improvement_is_called_one():
    rows = binormal(6000, a=np.where(INDEX % 12 < 7, 0.8, 2.2)).with_columns(day=INDEX % 12)
    assert findings(rows, by="day")["Trend"].headline == "“a” has been better since period 7"


def test_an_improvement_that_has_ended_is_not_called_one():
    day = np.arange(30_000) % 60
    rows = binormal(30_000, a=np.where((day >= 25) & (day < 54), 2, 1)).with_columns(day=day)
    finding = findings(rows, by="day")["Trend"]
    assert finding.headline == "No significant decline was found"
    assert "from period 25 on, but the latest periods no longer show that" in finding.details[0]


@pytest.mark.parametrize(("bad_days", "tone"), [([19], ""), ([18, 19], ""), ([15], "good")])
def test_a_winner_that_fails_in_the_latest_periods_gets_no_clean_bill(bad_days, tone):
    day = INDEX % 20
    rows = binormal(6000, a=np.where(np.isin(day, bad_days), 0, 2.5), b=1).with_columns(day=day)
    finding = findings(rows, scores=["a", "b"], by="day")["Models"]
    assert finding.tone == tone
    assert (f"worse since period {bad_days[0]}," in text_of(finding)) == (not tone)


def test_a_drop_shows_even_if_its_sample_sorts_first():
    sample = np.where(INDEX < 4000, "train", "test")
    rows = binormal(6000, a=np.where(INDEX < 4000, 2, 1)).with_columns(sample=sample)
    finding = findings(rows, across="sample")["Samples"]
    assert (
        finding.headline == "“a” is significantly worse in “sample: test” than in “sample: train”"
    )
    assert finding.tone == "warn"
    chosen = findings(rows, across="sample", baseline="test")["Samples"]
    assert chosen.headline == "No model is significantly worse than in “sample: test”"


def test_a_sample_s_dropped_rows_are_not_called_a_share_of_all():
    rows = ROWS.with_columns(a=pl.when(sex="F").then("a"))
    finding = findings(rows, scores=["a", "b"], across="sex", missing="drop")["Missing"]
    assert finding.headline == "100.0% of a sample's rows were dropped for missing values"


def test_fewer_positives_do_not_make_a_model_worse():
    rows = binormal(6000, a=1.5).with_columns(is_later=INDEX >= 3000)
    rows = rows.filter(~(pl.col("is_later") & pl.col("y")) | (pl.col("id") % 6 == 0))
    headline = findings(rows, across="is_later")["Samples"].headline
    assert headline.startswith("“a” has a significantly worse average precision")
    assert headline.endswith("but no drop in ROC AUC is shown")


def test_a_decline_that_has_ended_is_not_called_lasting():
    day = np.arange(30_000) % 60
    rows = binormal(30_000, a=np.where((day >= 25) & (day < 52), 1, 2)).with_columns(day=day)
    finding = findings(rows, by="day")["Trend"]
    assert finding.headline == "“a” was significantly worse in 27 periods"
    assert "the latest periods no longer show that" in finding.details[0]
    assert "(between period 25 and period 51)" in finding.details[0]


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("when", [datetime.datetime(2025, 1, 1, hour) for hour in range(5)], True),
        ("cohort", [f"2025-0{month}" for month in range(1, 6)], True),
        ("day", range(5), True),
        ("Week_Number", range(5), True),
        ("week", [f"week {number}" for number in range(8, 13)], True),
        ("day", range(3), False),
        ("birth_year", range(1980, 1985), False),
        ("tenure_month", range(5), False),
        ("date_of_birth", [datetime.date(1980, 1, day) for day in range(1, 6)], False),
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
