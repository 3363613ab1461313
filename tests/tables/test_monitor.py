"""`monitor`: its periods, reference, verdicts and drift."""

from datetime import date, datetime, timedelta
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

import plmetrics as plm
from tests.support import assert_same, scored, small_parts

PAYMENTS = Path(__file__).parents[2] / "data" / "payments.parquet"
monitor = partial(plm.monitor, label="y", scores="a", time="day", resamples=50)


def daily(days=12, rows_per_day=100, **options):
    rows = scored(days * rows_per_day, **options)
    return rows.with_columns(day=date(2025, 1, 1) + pl.duration(days=pl.col("id") // rows_per_day))


def recalls(caught, cases=100_000):
    """Monitor a recall for each period, on so many cases that sampling error hardly counts."""
    caught = (np.array(caught) * cases).round()
    rows = pl.DataFrame(
        {
            "day": np.tile(np.arange(len(caught)), 2),
            "y": True,
            "a": np.repeat([1, 0], len(caught)),
            "w": np.concatenate([caught, cases - caught]),
        }
    )
    return partial(monitor, rows, every=None, metrics="recall", weight="w", weight_kind="frequency")


def test_the_drop_in_the_sample_is_found_and_dated():
    table = plm.monitor(PAYMENTS, "fraud", ["boosted", "linear"], time="time").collect()
    boosted, linear = table.partition_by("model")
    assert boosted["verdict"][:60].to_list() == ["reference"] * 22 + ["inconclusive"] * 38
    assert (boosted["verdict"][60:] == "worse").mean() >= 0.9
    assert boosted["changed_at"].unique().to_list() == [datetime(2025, 3, 2)]
    assert boosted["change"][0] == pytest.approx(-0.16, abs=0.01)
    assert set(linear["verdict"]) == {"reference", "inconclusive"}
    assert linear.select("changed_at", "change").unique().rows() == [(None, None)]


@pytest.mark.parametrize("options", [{}, {"weight": "w", "by": "sex"}, {"cluster": "k"}])
def test_a_period_has_the_figures_of_evaluate(options):
    df, by = daily(), [options["by"]] if "by" in options else []
    options = {"metrics": "f1", "resamples": 50, "ci": 0.9, **options}
    table = monitor(df, **options)
    periods = plm.evaluate(df, "y", "a", **options | {"by": [*by, "day"]})
    assert_same(
        table.select("period", "n", "positives", "value", "lower", "upper"),
        periods.select(
            period="day",
            n="n",
            positives="positives",
            value="f1",
            lower="f1_lower",
            upper="f1_upper",
        ),
    )
    pooled = plm.evaluate(df[:300], "y", "a", **options)
    assert table["reference_value"].unique(maintain_order=True).to_list() == pooled["f1"].to_list()


def test_long_format_and_slices_give_the_same_series():
    df = daily()
    long = df.unpivot(["a", "b"], index=["y", "day", "sex"], variable_name="model")
    call = partial(monitor, metrics=["roc_auc", "recall"])
    table = call(long, scores="value", by="model", slices=[[], "sex"])
    assert table.columns[:5] == ["slice", "sex", "period", "model", "metric"]
    assert_same(table.filter(slice="sex").drop("slice"), call(df, scores=["a", "b"], by="sex"))
    assert_same(table.filter(slice="overall").drop("slice", "sex"), call(df, scores=["a", "b"]))


@pytest.mark.parametrize(
    ("zone", "first"), [("Europe/Berlin", date(2025, 3, 29)), ("Asia/Tokyo", date(2025, 1, 1))]
)
@pytest.mark.parametrize("every", ["1d", timedelta(days=1)])
def test_days_follow_the_zone_of_the_time_column(zone, first, every):
    hours = pl.datetime_range(first, first + timedelta(3), "1h", closed="left", time_zone=zone)
    df = pl.select(day=hours).with_columns(y=True, a=0.5)
    table = monitor(df, every=every)
    assert table["period"].dt.date().to_list() == [first + timedelta(day) for day in range(3)]
    assert table["period"][0].tzinfo == ZoneInfo(zone)
    assert table["n"].to_list() == [24, 23 if "Berlin" in zone else 24, 24]


def test_a_day_may_have_no_midnight():
    # Clocks in Chile went from 00:00 to 01:00 on 8 September 2024.
    hours = pl.datetime_range(
        date(2024, 9, 7), date(2024, 9, 10), "1h", time_zone="America/Santiago"
    )
    table = monitor(pl.select(day=hours).with_columns(y=True, a=0.5))
    assert table["n"].to_list() == [24, 23, 24, 1]


def test_any_ordered_key_is_a_time():
    releases = pl.Enum(["beta", "alpha", "stable", "final"])
    df = scored().with_columns(
        day=pl.lit(pl.Series(releases.categories, dtype=releases)).gather("k")
    )
    table = monitor(df, every=None)
    assert table["period"].to_list() == releases.categories.to_list()
    assert (table["verdict"] == "reference").to_list() == [True, False, False, False]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
@pytest.mark.parametrize("options", [{}, {"by": "sex"}, {"cluster": pl.col("id") % 70}])
def test_text_periods_are_in_the_order_of_their_numbers(dtype, options):
    df = scored(1200).with_columns(day=pl.col("id") // 100 + 1)
    df = df.with_columns(a=pl.when(pl.col("day") < 9).then("a").otherwise(-pl.col("a")))

    def as_text(name):
        return pl.format("week {}", name).cast(dtype).alias(name)

    expected = monitor(df, every=None, **options)
    expected = expected.with_columns(as_text("period"), as_text("changed_at"))
    assert_same(monitor(df.with_columns(as_text("day")), every=None, **options), expected)
    with small_parts(500):
        lazy = df.lazy().with_columns(as_text("day"))
        assert_same(monitor(lazy, every=None, **options), expected, 1e-9)


def test_text_periods_of_unknown_order_are_refused():
    with pytest.raises(plm.InputError, match="order is not known"):
        monitor(scored(), time="sex", every=None)


def test_a_struct_is_ordered_by_its_fields():
    year_and_month = pl.struct(year=pl.col("id") // 600, month=pl.col("id") // 100 % 6)
    table = monitor(daily(), time=year_and_month, every=None)
    assert_same(table.drop("period", "changed_at"), monitor(daily()).drop("period", "changed_at"))


def test_only_a_period_wholly_in_the_reference_is_not_judged():
    table = monitor(daily(), reference=pl.col("id").is_between(100, 349))
    assert (table["verdict"] == "reference").arg_true().to_list() == [1, 2]
    assert table["n"].unique().to_list() == [100]
    assert table["reference_value"][0] == plm.evaluate(daily()[100:350], "y", "a")["roc_auc"][0]


def test_an_ordinary_period_is_no_alarm_however_large():
    reference = [0.80, 0.82, 0.78, 0.81, 0.79, 0.80, 0.82, 0.78]
    call = partial(recalls([*reference, 0.77, 0.83, 0.6, 0.95]), reference=pl.col("day") < 8)
    assert call()["verdict"][8:].to_list() == ["inconclusive", "inconclusive", "worse", "better"]
    verdicts = call(margin=0.17)["verdict"][8:]
    assert verdicts.to_list() == ["equivalent", "equivalent", "inconclusive", "inconclusive"]


def test_a_period_with_no_large_loss_by_luck_is_not_better():
    # Each period has two positives, but for the last, and the model always says 2%.
    df = daily(40).with_columns(y=(pl.col("id") % 50 == 0) & (pl.col("id") < 3900), a=0.02)
    assert monitor(df, metrics="log_loss")["verdict"][-1] == "inconclusive"


@pytest.mark.parametrize("metric", ["precision_at_top:200", "recall_at_top:200", "ndcg:200"])
def test_a_collapse_shows_in_a_metric_that_depends_on_the_number_of_rows(metric):
    rng, day = np.random.default_rng(0), np.repeat(np.arange(10), 3000)
    y = rng.random(len(day)) < 0.05
    df = pl.DataFrame({"day": day, "y": y, "a": rng.normal(size=len(day)) + 1.8 * y * (day < 9)})
    table = monitor(df, every=None, reference=pl.col("day") < 7, metrics=metric)
    assert table["verdict"][7:].to_list() == ["inconclusive", "inconclusive", "worse"]
    pooled = plm.evaluate(df.filter(pl.col("day") < 7), "y", "a", metrics=metric)
    assert table["reference_value"][0] == pytest.approx(pooled[metric].item())


def test_a_period_whose_scores_are_all_the_same_is_worse():
    df = daily(12, 1000).with_columns(a=pl.when(pl.col("id") < 11_000).then("a").otherwise(0.0))
    last = monitor(df).row(-1, named=True)
    assert (last["value"], last["verdict"]) == (0.5, "worse")
    assert last["psi"] > 1


def test_with_one_reference_period_the_spread_comes_from_the_whole_series():
    table = recalls([0.80, 0.82, 0.78, 0.81, 0.77, 0.80, 0.5])()
    assert table["verdict"].to_list() == ["reference", *["inconclusive"] * 5, "worse"]


@pytest.mark.parametrize("ordinary", [[], [0.78], [0.82, 0.78], [0.801, 0.82, 0.77]])
@pytest.mark.parametrize("last", [(0.78, "inconclusive"), (0.6, "worse")])
def test_a_series_too_short_to_show_its_spread_has_no_alarm_on_ordinary_days(ordinary, last):
    table = recalls([0.80, *ordinary, last[0]])()
    assert table["verdict"].to_list() == ["reference", *["inconclusive"] * len(ordinary), last[1]]


@pytest.mark.parametrize(
    "verb", [monitor, partial(plm.compare, label="y", scores="a", across="day")]
)
def test_a_table_that_is_too_large_for_memory_is_made_in_pieces(verb):
    df = daily(8, 200)
    call = partial(verb, by=(pl.col("id") % 20).alias("shop"))
    with small_parts(1000):
        assert_same(call(df.lazy()).collect(), call(df))


def test_a_series_does_not_depend_on_the_others():
    df = daily()
    assert_same(monitor(df, by="sex").filter(sex="F").drop("sex"), monitor(df.filter(sex="F")))


@pytest.mark.parametrize("hole", [None, float("nan")])
def test_labels_that_have_not_arrived_count_only_for_drift(hole):
    df = daily()
    late = df.with_columns(y=pl.when(pl.col("id") < 1050).then("y").otherwise(pl.lit(hole, float)))
    table = monitor(late)
    assert table["n"].to_list() == [100] * 10 + [50, 0]
    assert table["value"][10] == plm.evaluate(df[1000:1050], "y", "a")["roc_auc"][0]
    assert table.select("value", "verdict").row(-1) == (None, None)
    assert table["psi"].equals(monitor(df)["psi"])


def test_with_no_label_there_is_drift_and_a_selection_rate():
    df = daily()
    areas, rates = monitor(df, label=None, metrics=["roc_auc", "selection_rate"]).partition_by(
        "metric"
    )
    assert areas.select("value", "verdict", "changed_at").unique().rows() == [(None, None, None)]
    assert areas["psi"].equals(monitor(df)["psi"])
    assert rates["value"].equals(monitor(df, metrics="selection_rate")["value"])
    assert rates["positives"].is_null().all()


def stability_index(reference, scores):
    edges = np.quantile(reference, np.arange(1, 10) / 10, method="inverted_cdf")
    # A score that is several deciles is cut off from the scores just below it.
    edges[:-1] -= 1e-9 * (np.diff(edges) == 0)
    expected, found = (
        np.maximum(np.bincount(np.searchsorted(edges, values), minlength=10) / len(values), 1e-4)
        for values in (reference, scores)
    )
    return np.sum((found - expected) * np.log(found / expected))


@pytest.mark.parametrize("digits", [None, 1, 0])
@pytest.mark.parametrize("options", [{}, {"by": "sex"}, {"weight": "k"}])
def test_psi_is_on_the_deciles_of_the_reference(digits, options):
    df = daily(8, 101, digits=digits).with_columns(a=pl.col("a") + (pl.col("id") >= 707) / 2)
    table = monitor(df, **options)
    if "weight" in options:
        df = df.gather(np.repeat(np.arange(df.height), df["k"]))
    for row in table.iter_rows(named=True):
        segment = df.filter(sex=row["sex"]) if "by" in options else df
        reference, period = segment.filter(pl.col("id") < 202), segment.filter(day=row["period"])
        assert row["psi"] == pytest.approx(stability_index(reference["a"], period["a"]))


@pytest.mark.parametrize("usual", [0, 1])
@pytest.mark.parametrize("options", [{}, {"weight": pl.lit(2)}])
def test_drift_away_from_a_score_that_nearly_all_rows_had(usual, options):
    scores = [usual] * 95 + [1 - usual] * 5 + [usual] * 50 + [1 - usual] * 50
    df = pl.DataFrame({"day": [0] * 100 + [1] * 100, "a": scores})
    psi = monitor(df, label=None, every=None, **options)["psi"]
    assert psi.to_list() == pytest.approx([0, 0.45 * np.log(19)])


def test_a_segment_with_no_reference_rows_has_no_verdict():
    table = monitor(daily().remove(pl.col("id") < 300, sex="M"), by="sex").filter(sex="M")
    assert table.select("reference_value", "verdict", "psi").unique().rows() == [(None,) * 3]
    assert table["value"].null_count() == 0


def test_missing_scores_and_times_can_be_dropped():
    df = daily(4).with_columns(
        a=pl.when(pl.col("id") < 300).then("a"), day=pl.when(pl.col("id") >= 10).then("day")
    )
    table = monitor(df, missing="drop")
    assert table.select("n", "dropped").rows() == [(90, 0), (100, 0), (100, 0), (0, 100)]
    assert table.select("verdict", "psi").row(-1) == (None, None)
    assert monitor(df.clear()).schema == table.drop("dropped").schema


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "id"}, "`every` cannot divide"),
        ({"every": "daily"}, "`every` is 'daily'"),
        ({"every": "0d"}, "`every` is '0d'"),
        ({"every": "-1d"}, "`every` is '-1d'"),
        ({"every": "6h"}, "has only dates"),
        ({"every": 7}, "`every` is 7"),
        ({"time": None}, "`time`"),
        ({"time": pl.col("day").shift()}, "'day' has missing values"),
        ({"reference": "k"}, "Use a condition"),
        ({"reference": pl.col("k") > 9}, "true on no row"),
        ({"metrics": "fp"}, "is a count"),
        ({"ci": None}, "needs a level"),
        ({"by": pl.col("k").alias("period")}, "'period' has the name of a result column"),
        ({"time": ["day", "k"]}, "`time` gives 2 columns"),
        ({"time": 3}, "`time`"),
    ],
)
def test_bad_input_is_explained(options, message):
    with pytest.raises(plm.InputError, match=message):
        monitor(daily(4, 10), **options)


NOISE = np.random.default_rng(0).normal(0, 0.01, 60)
DAY = np.arange(60)


@pytest.mark.parametrize(
    ("level", "changed_at"),
    [
        pytest.param(0.8 + 0 * DAY, None, id="steady"),
        pytest.param(0.8 - 0.05 * (DAY >= 40), 40, id="a drop"),
        pytest.param(0.8 + 0.05 * (DAY >= 5), 5, id="a rise within the reference"),
        pytest.param(0.8 - 0.2 * (DAY >= 57), 57, id="three bad periods at the end"),
        pytest.param(0.8 - 0.2 * (DAY >= 58), None, id="two bad periods at the end"),
        pytest.param(0.8 - 0.1 * ((DAY >= 30) & (DAY < 45)), None, id="a dip that recovers"),
        pytest.param(0.8 - 0.05 * (DAY >= 40) - 0.5 * (DAY == 59), 40, id="a drop and an incident"),
        pytest.param(0.8 - 0.03 * (DAY >= 20) - 0.1 * (DAY >= 40), 40, id="the larger of two"),
    ],
)
def test_only_a_lasting_shift_is_dated(level, changed_at):
    assert recalls(level + NOISE)()["changed_at"].unique().to_list() == [changed_at]


@pytest.mark.parametrize(
    ("caught", "shift"),
    [([1] * 8, (None, None)), ([1] * 4 + [0] * 4, (4, -1)), ([0.9] * 3 + [0.5] * 2, (None, None))],
)
def test_series_with_no_noise_or_few_periods(caught, shift):
    assert recalls(caught)().select("changed_at", "change").row(0) == shift
