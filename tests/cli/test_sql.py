"""SQL for the roles of columns, and dates in it."""

from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest

import plmetrics as plm
from plmetrics.cli import sql
from tests.support import assert_same, scored

# The clocks of Berlin go forward at 02:00 on 30 March 2025.
CLOCK = [datetime(2025, 3, 29, 23, 30), datetime(2025, 3, 30, 0, 30), datetime(2025, 3, 30, 3, 30)]
TIMES = pl.DataFrame({"naive": CLOCK}).with_columns(
    berlin=pl.col("naive").dt.replace_time_zone("Europe/Berlin").dt.cast_time_unit("ns"),
    day=pl.col("naive").dt.date(),
    text=pl.col("naive").dt.to_string("%F"),
    row=pl.int_range(3),
)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("berlin >= '2025-03-30'", [1, 2]),
        ("berlin >= DATE '2025-03-30'", [1, 2]),
        ("'2025-03-30' <= berlin", [1, 2]),
        ("berlin < TIMESTAMP '2025-03-30 00:45'", [0, 1]),
        ("berlin < '2025-03-30 02:15'", [0, 1]),
        ("berlin < '2025-03-29T23:00Z'", [0]),
        ("berlin >= '2025-03-30T01:00:00+02:00'", [1, 2]),
        ("berlin between '2025-03-30' and '2025-03-30 01:00' and row > 0", [1]),
        ("not (berlin < '2025-03-30' or row = 2)", [1]),
        ("not berlin < '2025-03-30T01:00+02:00'", [1, 2]),
        ("CAST(berlin AS DATE) = '2025-03-30'", [1, 2]),
        ("berlin::date = day", [0, 1, 2]),
        ("berlin >= DATE '2025-03-31' - INTERVAL '1 day'", [1, 2]),
        ("DATE_TRUNC('day', berlin) = '2025-03-30'", [1, 2]),
        ("berlin::date = MAX(berlin::date)", [1, 2]),
        ("naive > '2025-03-30' and text = '2025-03-30' or row = 0", [0, 1, 2]),
        ("day in ('2025-03-29', DATE '2025-01-01')", [0]),
        ("day not in ('2025-03-29')", [1, 2]),
        ("day >= '2025-03-29 12:00'", [1, 2]),
        ("text >= CAST('2025-03-30' AS DATE)", [1, 2]),
        ("not text < '2025-03-30'::date", [1, 2]),
        ("berlin >= cast('2025-03-30' as date)", [1, 2]),
        ("case when day = '2025-03-30' and row = 1 then true else false end", [1]),
    ],
)
def test_dates_are_read_on_the_clock_of_their_column(text, rows):
    assert TIMES.filter(sql.condition("--filter", text))["row"].to_list() == rows


@pytest.mark.parametrize(
    "text",
    ["day > '2025-02-30'", "naive > '2025-03-30T00:00Z'", "day > 2025-03-30", "berlin > 20250330"],
)
def test_a_date_that_means_nothing_is_refused(run, text):
    TIMES.with_columns(y=1).write_parquet("in.parquet")
    outcome = run(f'evaluate in.parquet --label y --score row --filter "{text}"')
    assert (outcome.code, outcome.err.count("\n")) == (2, 1)


@pytest.mark.parametrize(
    "condition",
    [
        "day >= '2025-01-02' and w > 1",
        "year(day) > 1 and w > 1 and day::date in (DATE '2025-01-02')",
    ],
)
def test_a_filter_skips_partitions_by_date(run, tmp_path, condition):
    df = scored().with_columns(day=pl.date(2025, 1, 1 + pl.col("k") % 2))
    df.write_parquet("days", partition_by="day")
    # Reading the other day would fail on these damaged pages.
    skipped = next(tmp_path.glob("days/day=2025-01-01/*"))
    skipped.write_bytes(skipped.read_bytes()[:4] + bytes(2000) + skipped.read_bytes()[2004:])
    table = run(f'evaluate days --label y --score a --filter "{condition}" --out -').table
    kept = df.filter(pl.col("w") > 1, day=date(2025, 1, 2))
    assert_same(table, plm.evaluate(kept, "y", "a"))


def test_a_filter_reads_dates_as_a_text_file_spells_them(run):
    rows = scored(8).with_columns(day=pl.Series(["29/03/2025"] * 3 + ["02/04/2025"] * 5))
    line = """evaluate in.csv --label y --score a --filter "day >= '2025-04-01'" --out -"""
    rows.write_csv("in.csv")
    assert run(line).table["n"].item() == 5
    rows.with_columns(day=pl.lit("02/04/2025")).write_csv("in.csv")
    assert run(line).code == 2
    assert run(line.replace("day", "DATE(day, '%d/%m/%Y')")).table["n"].item() == 8


def test_dates_in_sql_are_read_on_dask_too(run, client):
    TIMES.with_columns(y=1).write_parquet("in.parquet")
    line = "evaluate in.parquet in.parquet --label y --score row --by 'berlin::date AS d' --out -"
    on_dask = run(f"{line} --scheduler {client.scheduler.address}").table
    assert_same(on_dask, run(line).table)


def test_a_key_is_the_day_or_month_of_a_columns_zone(run):
    TIMES.with_columns(y=1).write_parquet("in.parquet")
    keys = """--by 'CAST(berlin AS DATE) AS d' --by "DATE_TRUNC('month', day) AS m" """
    table = run(f"evaluate in.parquet --label y --score row {keys} --out -").table
    assert table["d", "m", "n"].rows() == [
        ("2025-03-29", "2025-03-01 00:00:00", 1),
        ("2025-03-30", "2025-03-01 00:00:00", 2),
    ]


def test_a_role_is_a_name_if_there_is_one_and_otherwise_sql(run):
    df = scored().with_columns(pl.col("c").alias("a - b"), pl.col("sex").alias("g,k"))
    df.write_parquet("in.parquet")
    table = run(
        "evaluate in.parquet --label 'k >= 2' --score 'a - b' --score 'a + b' --weight '1 / w' "
        "--slice g,k --slice \"sex,g IN ('east', 'west') AS side\" --out -"
    ).table
    expected = plm.evaluate(
        df,
        pl.col("k") >= 2,
        ["a - b", (pl.col("a") + pl.col("b")).alias("a + b")],
        weight=1 / pl.col("w"),
        slices=["g,k", ["sex", pl.col("g").is_in(["east", "west"]).alias("side")]],
    )
    assert_same(table, expected)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("DATE(berlin) = '2025-03-30'", [1, 2]),
        ("date(naive) = day and DATE(text) >= '2025-03-30'", [1, 2]),
        ("DATE(text, '%Y-%m-%d') < '2025-03-30'", [0]),
        ("STRFTIME(berlin, '%F') = '2025-03-30'", [1, 2]),
        ("text < '2025-03-30'", [0]),
        ("text in ('2025-03-30', '2025-03-31')", [1, 2]),
        ("berlin > NOW() - INTERVAL '1 day'", []),
        ("berlin < CURRENT_TIMESTAMP", [0, 1, 2]),
        ("row < 20250330", [0, 1, 2]),
    ],
)
def test_a_literal_is_a_date_or_text_as_its_sql_needs(text, rows):
    assert TIMES.filter(sql.condition("--filter", text))["row"].to_list() == rows


def test_now_is_the_same_instant_in_every_zone():
    recent = datetime.now(UTC) - timedelta(hours=1)
    times = pl.DataFrame({"t": [recent - timedelta(hours=2), recent]})
    for zone in ("Asia/Tokyo", "America/Denver"):
        zoned = times.with_columns(pl.col("t").dt.convert_time_zone(zone))
        assert zoned.filter(sql.condition("--filter", "t > NOW() - INTERVAL '2 hours'")).height == 1


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m-%d-%y", "%Y/%m/%d", "%b %d, %Y"])
@pytest.mark.parametrize("sign", ["<", ">=", "="])
def test_text_that_does_not_sort_as_its_dates_needs_its_format(run, spelling, sign):
    TIMES.with_columns(y=1, text=pl.col("day").dt.to_string(spelling)).write_parquet("in.parquet")
    line = "evaluate in.parquet --label y --score row --out - --filter"
    refused = run(f"""{line} "text {sign} '2025-03-30'" """)
    assert (refused.code, "DATE(text, " in refused.err) == (2, True)
    table = run(f"""{line} "DATE(text, '{spelling}') {sign} '2025-03-30'" """).table
    assert table["n"].item() == (1 if sign == "<" else 2)


@pytest.mark.parametrize(
    "text",
    [
        "NOT (day < '2025-04-01')",
        "'2025-04-01' <= day",
        "day NOT BETWEEN '2025-01-01' AND '2025-03-31'",
        "CASE WHEN day >= '2025-04-01' THEN true ELSE false END",
    ],
)
@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d"])
def test_text_dates_are_refused_in_any_comparison_with_their_format(text, spelling):
    days = pl.DataFrame({"day": [date(2025, 3, 29), date(2025, 4, 2)]})
    with pytest.raises(plm.InputError, match=spelling):
        days.select(pl.col("day").dt.to_string(spelling)).filter(sql.condition("--filter", text))
