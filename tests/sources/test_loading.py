"""What is read, when, and how often."""

import itertools
from contextlib import nullcontext

import polars as pl
import pyarrow.parquet as pq
import pytest
from polars.io.plugins import register_io_source

import plmetrics as plm
from plmetrics.sources import reading, scans
from plmetrics.sources.source import Filtered, Wanted, open_source
from tests.sources.support import ROWS, evaluate, write
from tests.support import assert_same, scored, small_parts, two_passes


def damage(path, column, group=0):
    """Overwrite one column chunk of a Parquet file, so that reading it fails."""
    chunk = pq.read_metadata(path).row_group(group).column(column)
    with path.open("r+b") as file:
        file.seek(chunk.dictionary_page_offset or chunk.data_page_offset)
        file.write(b"\xff" * chunk.total_compressed_size)


@pytest.fixture(params=["whole", "in parts"])
def memory(request):
    with nullcontext() if request.param == "whole" else small_parts(5):
        yield


@pytest.mark.usefixtures("memory")
def test_only_needed_columns_are_read_and_only_when_collected(tmp_path):
    write(tmp_path, {"a.parquet": ROWS[:4], "b.parquet": ROWS[4:]})
    damage(tmp_path / "b.parquet", ROWS.columns.index("g"))
    assert evaluate(tmp_path)["n"].item() == 8
    result = plm.evaluate(tmp_path, label="y", scores="s", by="g")
    assert result.collect_schema() == evaluate(ROWS, by="g").schema
    with pytest.raises(plm.InputError, match=r"Cannot read .*b.parquet"):
        result.collect()


@pytest.mark.parametrize(
    "filtered", [Filtered, lambda path, condition: pl.scan_parquet(path).filter(condition)]
)
def test_a_filter_skips_row_groups(filtered, tmp_path):
    path = tmp_path / "k=1" / "a.parquet"
    path.parent.mkdir()
    ROWS.write_parquet(path, row_group_size=4)
    damage(path, ROWS.columns.index("s"), group=1)
    result = evaluate(filtered(tmp_path, pl.col("g") == "a"), by="k")
    assert_same(result.drop("k"), evaluate(ROWS[:4]))


@pytest.mark.parametrize("condition", ["k = 1", "s > 0 AND k < 2 AND y >= 0", "k IN (1, 3)"])
def test_a_filter_skips_partitions(condition, tmp_path):
    write(tmp_path, {"k=1/a.parquet": ROWS, "k=2/a.parquet": ROWS})
    result = plm.evaluate(Filtered(tmp_path, pl.sql_expr(condition)), label="y", scores="s")
    (tmp_path / "k=2/a.parquet").unlink()
    assert_same(result, evaluate(ROWS))


@pytest.mark.usefixtures("memory")
@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("k = 9", 0),
        ("k = 1 OR g = 'a'", 16),
        ("k IS NULL", 8),
        ("k <> 1", 8),
        ("k = MAX(k)", 8),
        ("TRUE", 24),
    ],
)
def test_filters_on_partitions(condition, rows, tmp_path):
    write(tmp_path, {f"k={k}/a.parquet": ROWS for k in (1, 2, "__HIVE_DEFAULT_PARTITION__")})
    assert evaluate(Filtered(tmp_path, pl.sql_expr(condition)))["n"].item() == rows


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        (pl.col("s") + 1, "not true or false"),
        (pl.col("gg") == 1, "Did you mean 'g'"),
        (pl.col("g") > 1, "Cannot compute"),
        (pl.col("y").cast(pl.Date) > pl.lit("2024-05-01"), "write DATE '2024-01-31'"),
    ],
)
def test_bad_filters(condition, message):
    with pytest.raises(plm.InputError, match=message):
        evaluate(Filtered(ROWS, condition))


@pytest.mark.usefixtures("memory")
def test_a_lazy_frame_is_read_once_for_its_needed_columns():
    asked = []

    def source(columns, *_):
        asked.append(sorted(columns))
        yield ROWS.select(columns)

    rows = register_io_source(source, schema=ROWS.schema)
    result = plm.evaluate(rows, label="y", scores="s", slices=[[], (pl.col("s") > 0.3).alias("k")])
    assert result.collect_schema()["k"] == pl.Boolean
    assert not asked
    assert result.collect()["n"].to_list() == [8, 3, 5]
    assert asked == [["s", "y"]]


@pytest.mark.parametrize("rows", [400, 10_000])
def test_twenty_slices_read_the_files_once(rows, tmp_path, monkeypatch):
    df, read = scored(), []
    write(tmp_path, {"a.parquet": df[:300], "b.parquet": df[300:]})
    monkeypatch.setattr(reading, "rows_of", lambda some: read.extend(some) or scans.rows_of(some))
    slices = [(pl.col("id") % 20 == index).alias(f"k{index}") for index in range(20)]
    with small_parts(rows):
        result = evaluate(tmp_path, scores="a", slices=slices, metrics="recall")
    assert result["n"].sum() == 20 * df.height
    assert len(read) == 2


def test_like_files_share_one_scan(tmp_path):
    write(tmp_path, {f"k={index}/a.parquet": ROWS for index in range(5)})
    source = open_source(tmp_path, Wanted([pl.col("s"), pl.col("k")]), None)
    assert scans.rows_of(source.scans).explain().count("SCAN") == 1


def test_rows_are_counted_past_32_bits(tmp_path):
    path = tmp_path / "a.parquet"
    pl.select(y=pl.repeat(True, 2**25)).write_parquet(path, row_group_size=2**25)
    source = open_source([path] * 129, Wanted([pl.col("y")]), None)
    assert scans.count_rows(source.scans) == 129 * 2**25


@pytest.mark.usefixtures("memory")
@pytest.mark.parametrize("extension", ["parquet", "arrow", "csv"])
def test_a_file_that_vanishes_is_named(extension, tmp_path):
    write(tmp_path, {f"{name}.{extension}": ROWS for name in "abc"})
    result = plm.evaluate(tmp_path, label="y", scores="s")
    (tmp_path / f"b.{extension}").unlink()
    with pytest.raises(plm.InputError, match=f"Cannot read '[^']*b.{extension}'"):
        result.collect()


@pytest.mark.parametrize("extension", ["parquet", "csv", "xlsx"])
def test_a_file_that_changes_after_the_call_is_named(extension, tmp_path, client):
    path = write(tmp_path, {f"a.{extension}": ROWS}) / f"a.{extension}"
    here = plm.evaluate(path, label="y", scores="s", by="g")
    on_workers = plm.evaluate(path, label="y", scores="s", by="g", executor=client)
    write(tmp_path, {path.name: ROWS.select("s", "y", "g")})
    for result in (here, on_workers):
        with pytest.raises(plm.InputError, match=f"a.{extension}' changed after the job began"):
            result.collect()


@pytest.mark.parametrize("reads", [1, 2, 4])
def test_a_file_that_changes_between_passes_is_named(reads, tmp_path, monkeypatch):
    df, count = scored(prevalence=0.03), itertools.count(1)
    write(tmp_path, {"a.parquet": df[:300], "b.parquet": df[300:]})

    def read_and_replace(*arguments, read=reading.Reader.read):
        rows = read(*arguments)
        if next(count) == reads:
            write(tmp_path, {"a.parquet": df[:300].with_columns(-pl.col("a"))})
        return rows

    monkeypatch.setattr(reading.Reader, "read", read_and_replace)
    with (
        small_parts(400),
        two_passes(True),
        pytest.raises(plm.InputError, match=r"a.parquet' changed"),
    ):
        evaluate(tmp_path, scores="a", by="g")


def test_a_lazy_frame_that_cannot_be_read_names_its_file(tmp_path):
    with pytest.raises(plm.InputError, match=r"absent.parquet"):
        evaluate(pl.scan_parquet(tmp_path / "absent.parquet"))


def test_a_failing_expression_is_not_blamed_on_a_file(tmp_path):
    for data in (ROWS, ROWS.lazy(), write(tmp_path, {"a.parquet": ROWS})):
        with pytest.raises(plm.InputError, match=r"^Cannot compute the input columns.*'g'"):
            evaluate(data, scores=pl.col("g").cast(pl.Float64))
