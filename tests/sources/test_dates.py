"""Dates in text files, as people spell them."""

from datetime import UTC, date, datetime

import polars as pl
import pytest

import plmetrics as plm
from plmetrics.sources.source import Filtered
from tests.sources.support import ROWS, command, evaluate, write
from tests.support import assert_same

DAYS = [date(2025, 3, 29), date(2025, 4, 2)]
TIMES = [datetime(2025, 3, 29, 14, 5), datetime(2025, 4, 2, 9, 30)]
SINCE_APRIL = pl.col("day") >= date(2025, 4, 1)


def dated(folder, first, second, extension="csv"):
    rows = ROWS.with_columns(day=pl.Series([first] * 4 + [second] * 4))
    return write(folder, {f"a.{extension}": rows}) / f"a.{extension}"


@pytest.mark.parametrize(
    ("first", "second", "values"),
    [
        ("29/03/2025", "02/04/2025", DAYS),
        ("3/29/2025", "4/2/2025", DAYS),
        ("29.03.2025", "2.4.2025", DAYS),
        ("03/29/25", "04/02/25", DAYS),
        ("2025/03/29", "2025/04/02", DAYS),
        ("29 Mar 2025", "2 April 2025", DAYS),
        ("29-Mar-25", "02-Apr-25", DAYS),
        ("29MAR2025", "02APR2025", DAYS),
        ("March 29, 2025", "Apr 2, 2025", DAYS),
        ("2025-03-29 14:05:00", "2025-04-02 09:30:00.000", TIMES),
        ("2025-03-29T14:05", "2025-04-02T09:30", TIMES),
        ("3/29/2025 2:05 PM", "4/2/2025 9:30 AM", TIMES),
        ("29MAR2025:14:05:00", "02APR2025:09:30:00", TIMES),
        (
            "2025-03-29T14:05:00Z",
            "2025-04-02T11:30:00+02:00",
            [t.replace(tzinfo=UTC) for t in TIMES],
        ),
    ],
)
def test_one_spelling_is_a_date(first, second, values, tmp_path):
    assert evaluate(dated(tmp_path, first, second), by="day")["day"].to_list() == values


@pytest.mark.parametrize("extension", ["csv", "jsonl", "xlsx"])
def test_a_filter_compares_dates_and_not_their_text(extension, tmp_path, capfd):
    path = dated(tmp_path, "29/03/2025", "02/04/2025", extension)
    flags = ["--label=y", "--score=s", "--by=g", "--out=-", "--filter=day >= '2025-04-01'"]
    assert [row["g"] for row in command(capfd, path, *flags)] == ["b"]


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("01/03/2025", "02/04/2025", "in '01/03/2025' the day and the month cannot be told apart"),
        ("2025-03-29", "02/04/2025", "no one spelling fits both '2025-03-29' and '02/04/2025'"),
        ("29/03/2025", "04/13/2025", "no one spelling"),
        ("29/03/2025 14:05 CET", "02/04/2025 09:30 CEST", "known spelling"),
        ("Sat, 29 Mar 2025", "Wed, 02 Apr 2025", "known spelling"),
        ("March 29th, 2025", "April 2nd, 2025", "known spelling"),
        ("Sat Mar 29 14:05:00 2025", "Wed Apr  2 09:30:00 2025", "known spelling"),
        ("pending", "29/03/2025", "'pending' is not one in a known spelling"),
    ],
)
def test_unclear_dates_are_text_as_a_key_and_an_error_where_order_matters(
    first, second, message, tmp_path
):
    path = dated(tmp_path, first, second)
    assert set(evaluate(path, by="day")["day"]) == {first, second}
    with pytest.raises(plm.InputError, match=f"a.csv.*{message}"):
        evaluate(Filtered(path, SINCE_APRIL))
    with pytest.raises(plm.InputError, match=message):
        plm.monitor(path, label="y", scores="s", time="day", every=None)


@pytest.mark.parametrize("first", ["01/03/2025", "29/03/2025"])
def test_a_given_format_gets_the_text(first, tmp_path, capfd):
    path = dated(tmp_path, first, "02/04/2025")
    month = pl.col("day").str.to_date("%d/%m/%Y").dt.month()
    assert evaluate(path, by=month)["day"].to_list() == [3, 4]
    april = "--filter=DATE(day, '%d/%m/%Y') >= DATE '2025-04-01' AND s > 0"
    rows = command(capfd, path, "--label=y", "--score=s", "--by=g", "--out=-", april)
    assert [row["g"] for row in rows] == ["b"]


def test_a_pattern_gets_the_text_and_a_comparison_with_text_does_not(tmp_path, capfd):
    path = dated(tmp_path, "2025-03-29", "2025-04-02")
    rows = command(
        capfd, path, "--label=y", "--score=s", "--by=g", "--out=-", "--filter=day LIKE '2025-04%'"
    )
    assert [row["g"] for row in rows] == ["b"]
    path = dated(tmp_path, "29/03/2025", "02/04/2025")
    for condition in (
        pl.col("day") >= "2025-04-01",
        pl.col("day").is_between(pl.lit("2025"), pl.lit("2026")),
    ):
        with pytest.raises(plm.InputError, match="compares a date with text"):
            evaluate(Filtered(path, condition))


def test_a_late_row_settles_the_order_of_day_and_month(tmp_path):
    write(tmp_path, {"a.csv": "y,s,day\n" + "0,1,02/04/2025\n" * 6000 + "1,2,29/03/2025\n"})
    assert evaluate(Filtered(tmp_path, SINCE_APRIL))["n"].item() == 6000


@pytest.mark.parametrize(
    ("first", "second"),
    [("1.2.13", "1.2.14"), ("2025-03-29 10:00:00.0000001", "2025-03-29 10:00:00.0000002")],
)
def test_what_a_date_would_change_stays_text(first, second, tmp_path):
    assert evaluate(dated(tmp_path, first, second), by="day")["day"].to_list() == [first, second]


@pytest.mark.parametrize("name", ["Marketing 12 of 2025", "10.10.10.1", "1.2.13"])
def test_a_name_with_numbers_is_not_a_date(name, tmp_path):
    assert_same(
        evaluate(Filtered(dated(tmp_path, name, "x"), pl.col("day") == name)), evaluate(ROWS[:4])
    )


def test_a_missing_date(tmp_path):
    assert_same(
        evaluate(Filtered(dated(tmp_path, "NA", "13/04/2025"), SINCE_APRIL)), evaluate(ROWS[4:])
    )


def test_what_may_be_a_code_is_a_date_only_where_it_is_used_as_one(tmp_path):
    path = dated(tmp_path, "29.03.25", "02.04.25")
    assert evaluate(path, by="day")["day"].to_list() == ["02.04.25", "29.03.25"]
    assert evaluate(Filtered(path, SINCE_APRIL), by="day")["day"].to_list() == DAYS[1:]


def test_a_short_year_between_hyphens_may_come_first(tmp_path):
    with pytest.raises(plm.InputError, match="the day and the year cannot be told apart"):
        evaluate(Filtered(dated(tmp_path, "25-03-29", "25-04-02"), SINCE_APRIL))
