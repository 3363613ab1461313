"""The decile table, against a loop over the distinct scores."""

from fractions import Fraction
from functools import partial
from itertools import count

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plmetrics as plm
from tests.support import assert_same, scored, small_frames, small_parts

gains = partial(plm.gains, label="y", scores="s")


def ratio(top, bottom):
    return float(top / bottom) if bottom else None


def expected_bands(df, ends):
    """The bands of rows with frequency weights `k`, that end at the weights `ends(total)`."""

    def weigh(rows):
        return rows["k"].sum(), rows.filter(y=1)["k"].sum()

    total, all_positives = weigh(df)
    scores = df.filter(pl.col("k") > 0)["s"].unique().sort(descending=True)
    bands, size_above, tp_above = [], 0, 0
    for number, end in enumerate(sorted(ends(total)) if total else [], start=1):
        for threshold in scores:
            size, tp = weigh(df.filter(pl.col("s") >= threshold))
            if size >= min(end, total):
                break
        if size > size_above:
            n, positives = size - size_above, tp - tp_above
            lift = ratio(positives * total, n * all_positives)
            recall, fpr = ratio(tp, all_positives), ratio(size - tp, total - all_positives)
            band = (number, threshold, n, positives, positives / n, lift)
            so_far = (size / total, recall, fpr, tp / size, ratio(tp * total, size * all_positives))
            bands.append(pytest.approx(band + so_far))
        size_above, tp_above = size, tp
    return bands


@given(small_frames(), st.integers(1, 12))
def test_bands_end_where_their_share_is_first_reached(df, bins):
    table = gains(df, by="g", bins=bins, weight="k", weight_kind="frequency")
    for (key,), rows in df.partition_by("g", as_dict=True).items():
        found = table.filter(pl.col("g").eq_missing(key)).drop("g", "model")
        assert found.rows() == expected_bands(
            rows, lambda total: [Fraction(total * (i + 1), bins) for i in range(bins)]
        )


@given(small_frames())
def test_top_takes_counts_and_shares_in_any_order(df):
    table = gains(df, top=["50%", 2, 9], weight="k", weight_kind="frequency")
    assert table.drop("model").rows() == expected_bands(df, lambda total: [total / 2, 2, 9])


@pytest.mark.parametrize("rows_in_memory", [50, 1000])
def test_rows_below_the_last_band_count_in_no_band(rows_in_memory):
    df = scored(200).rename({"a": "s"})
    with small_parts(rows_in_memory):
        table = gains(df, by="sex", top="25%", weight="w", value="id")
    for band in table.iter_rows(named=True):
        segment = df.filter(sex=band["sex"]).with_columns(amount=pl.col("id") * pl.col("w"))
        top = segment.filter(pl.col("s") >= band["threshold"])
        caught = top.filter(y=1)["amount"].sum() / segment.filter(y=1)["amount"].sum()
        assert (band["n"], band["positives"]) == (top.height, top["y"].sum())
        assert band["value_recall"] == pytest.approx(caught)


def test_the_default_is_ten_bands_of_rows():
    df = scored(200).rename({"a": "s"})
    table = gains(df)
    assert table["n"].to_list() == [20] * 10
    assert table.drop("model").rows() == expected_bands(
        df.with_columns(k=1), lambda _: range(20, 201, 20)
    )


def test_sampling_weights_leave_the_counts_to_the_rows_and_weigh_the_value():
    df = scored(200).rename({"a": "s"})
    table = gains(df, weight="w", value="id")
    assert (table["n"].sum(), table["positives"].sum()) == (200, df["y"].sum())
    amount = (pl.col("y") * pl.col("w") * pl.col("id")).sum()
    caught = [df.filter(pl.col("s") >= cut).select(amount).item() for cut in table["threshold"]]
    assert table["value_recall"].to_list() == pytest.approx([x / caught[-1] for x in caught])


def test_a_missing_amount_is_a_missing_value():
    df = pl.DataFrame({"y": [1, 0, 1, 1], "s": [4, 3, 2, 1], "v": [30, -5, 10, None]})
    assert gains(df.head(3), top=1, value="v")["value_recall"].item() == 0.75
    with pytest.raises(plm.InputError, match="missing values"):
        gains(df, value="v")
    table = gains(df, top=1, value="v", missing="drop")
    assert table["value_recall", "recall", "dropped"].row(0) == (0.75, 0.5, 1)


def test_lower_scores_come_first_if_they_are_positive():
    df = scored(200, digits=2).rename({"a": "s"})
    lower = gains(df.with_columns(s=-pl.col("s")), lower_is_positive=True)
    assert_same(lower.with_columns(-pl.col("threshold")), gains(df))


@pytest.mark.parametrize("digits", [None, 1])
def test_the_table_is_the_same_beyond_memory(digits):
    df = scored(digits=digits).rename({"a": "s"})
    table = partial(gains, df, slices=[[], "g"], weight="w", value="id")
    with small_parts(150):
        in_parts = table()
    assert_same(in_parts, table())


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"top": 0.1}, "such as '10%'"),
        ({"top": "101%"}, "'101%'"),
        ({"top": count(1)}, "1 to 10,000"),
        ({"top": 5, "bins": 5}, "Give one"),
        ({"bins": 0}, "`bins` is 0"),
        ({"value": "g"}, "dtype String"),
        ({"value": -pl.col("w")}, "negative"),
    ],
)
def test_bad_keywords_are_refused(keywords, message):
    with pytest.raises(plm.InputError, match=message):
        gains(scored(20).rename({"a": "s"}), **keywords)
