"""Parquet and Arrow IPC as other tools write them, and files that disagree."""

from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import polars as pl
import polars.selectors as cs
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import plmetrics as plm
from tests.sources.support import ROWS, evaluate, write
from tests.support import assert_same

TIMED = ROWS.with_columns(t=pl.Series([datetime(2024, 1, 1), datetime(2024, 1, 2, 3)] * 4))


def spark(table, folder):
    pq.write_to_dataset(table, folder, ["g"], use_deprecated_int96_timestamps=True)
    write(folder, {"_SUCCESS": "", "._SUCCESS.crc": "crc", "g=a/.part-0.parquet.crc": "crc"})
    assert pq.read_metadata(next(folder.glob("*/*.parquet"))).schema[2].physical_type == "INT96"


def pandas(table, folder):
    df = table.to_pandas().astype({"y": "Int8", "s": "Float32", "g": "category"})
    df[:5].set_index("t").to_parquet(folder / "a.parquet")
    df.iloc[[7, 5, 6]].to_parquet(folder / "b.parquet")


def duck(table, folder):
    query = "SELECT y, s::DECIMAL(4, 3) s, g::ENUM('b', 'a') g, t, uuid() id FROM rows"
    with duckdb.connect() as connection:
        connection.register("rows", table)
        connection.sql(f"COPY ({query}) TO '{folder}' (FORMAT parquet, PARTITION_BY y)")


def arrow(table, folder):
    pq.write_table(table[:3], folder / "a.parquet", row_group_size=2, compression="gzip")
    pq.write_table(table[3:], folder / "b.parquet", data_page_version="2.0", write_statistics=False)


def feather(table, folder):
    pyarrow.feather.write_feather(table[:3], folder / "a.feather", chunksize=2)
    pyarrow.feather.write_feather(table[3:], folder / "b.arrow", compression="uncompressed")


@pytest.mark.parametrize("writer", [spark, pandas, duck, arrow, feather])
def test_other_writers(writer, tmp_path):
    writer(TIMED.to_arrow(), tmp_path)
    result = evaluate(tmp_path, by=["g", "t"]).cast({"g": pl.String, "t": pl.Datetime("us")})
    assert_same(result, evaluate(TIMED, by=["g", "t"]))


def test_column_order_and_unused_columns_may_differ(tmp_path):
    files = {
        "a.parquet": ROWS[:3].with_columns(x=1),
        "b.arrow": ROWS[3:5].select("g", "s", "y", x=pl.lit("one")),
        "c.csv": ROWS[5:].select("s", "g", "y"),
    }
    paths = [write(tmp_path, files) / name for name in files]
    assert_same(evaluate(paths, by="g"), evaluate(ROWS, by="g"))


def one(value, dtype=None):
    return pl.Series([value], dtype=dtype)


def drifting(folder, name, first, second):
    rows = [{"y": [index], "s": [0.5], name: value} for index, value in enumerate((first, second))]
    return write(folder, {"a.parquet": rows[0], "b.parquet": rows[1]})


@pytest.mark.parametrize(
    ("low", "high"),
    [
        (one(0.1), one(0.1, pl.Float32)),
        (one(0.5, pl.Float16), one(0.5000001, pl.Float32)),
        (one(2**24, pl.Float32), one(2**24 + 1, pl.Int32)),
        (one(1), one(1.5)),
        (one(-1, pl.Int8), one(255, pl.UInt8)),
        (one(2**63 - 1), one(2**63, pl.UInt64)),
        (one(True), one(2, pl.Int8)),
        (one(Decimal("0.1")), one(Decimal("0.1000000000000000000001"))),
        (one(1), one(Decimal("1.01"))),
        (one(Decimal("0.10")), one(0.11)),
    ],
    ids=lambda column: str(column.dtype),
)
def test_scores_widen_without_loss(low, high, tmp_path):
    folder = drifting(tmp_path, "s", low, high)
    assert evaluate(folder)["roc_auc"].item() == 1


@pytest.mark.parametrize(
    ("first", "second", "dtype"),
    [
        (one("a", pl.Categorical), one("b", pl.Enum(["b"])), pl.String),
        (one("a", pl.Categorical("region")), one("b"), pl.String),
        (one("a", pl.Enum(["a"])), one("b", pl.Enum(["b"])), pl.String),
        (one(1, pl.Int8), one(None), pl.Int8),
        (one(date(2024, 1, 1)), one(datetime(2024, 1, 1, 1)), pl.Datetime("us")),
        (one(1, pl.Datetime("ms")), one(10**6 + 1, pl.Datetime("ns")), pl.Datetime("ns")),
        (one(1, pl.Duration("ms")), one(10**6 + 1, pl.Duration("ns")), pl.Duration("ns")),
        (
            one(1, pl.Datetime("us", "UTC")),
            one(2, pl.Datetime("us", "Asia/Tokyo")),
            pl.Datetime("us", "UTC"),
        ),
    ],
    ids=lambda column: str(getattr(column, "dtype", "")),
)
def test_keys_widen_and_stay_apart(first, second, dtype, tmp_path):
    result = evaluate(drifting(tmp_path, "k", first, second), by="k")
    assert (result["k"].dtype, result["positives"].to_list()) == (dtype, [0, 1])


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (one(1), one("1"), "'k' is Int64 in .*a.parquet' but String in .*b.parquet'. Rewrite"),
        (one(datetime(2024, 1, 1)), one(datetime(2024, 1, 1, tzinfo=UTC)), "'k' is Datetime.*UTC"),
        (one(0.5), one(2**53 + 1), "b.parquet.*'k' has the value 9007199254740993.*one dtype"),
        (one(Decimal("0.5")), one(10**38, pl.Int128), "b.parquet.*'k' has the value 1000"),
        (one(1, pl.Datetime("ns")), one(datetime(9999, 1, 1)), "b.parquet.*'k' has the value 9999"),
    ],
)
def test_what_no_dtype_holds_is_an_error(first, second, message, tmp_path):
    with pytest.raises(plm.InputError, match=message):
        evaluate(drifting(tmp_path, "k", first, second), by="k")


def test_an_empty_file_has_no_say_in_the_schema(tmp_path):
    empty = pl.DataFrame(schema={"y": pl.String, "other": pl.Int8})
    write(tmp_path, {"a.parquet": empty, "b.parquet": ROWS, "c.parquet": pl.DataFrame()})
    assert_same(evaluate(tmp_path, by="g"), evaluate(ROWS, by="g"))


def test_no_rows_at_all(tmp_path):
    write(tmp_path, {"g=a/a.parquet": ROWS.clear().drop("g")})
    assert_same(evaluate(tmp_path, by="g"), evaluate(ROWS, by="g").clear())
    assert evaluate(tmp_path).select("n", "roc_auc").rows() == [(0, None)]


@pytest.mark.parametrize(
    "scores", [cs.float(), pl.nth(2), cs.last(), pl.col("^s$"), cs.float().abs()]
)
def test_selectors_see_the_common_schema(scores, tmp_path):
    df = ROWS.select("g", "y", s=pl.col("s") * 8)
    write(tmp_path, {"a.parquet": df[:4].cast({"s": pl.Int8}), "b.parquet": df[4:]})
    assert_same(evaluate(tmp_path, scores=scores), evaluate(ROWS))


def test_an_expression_over_all_rows_sees_the_files_in_order(tmp_path):
    narrow = ROWS[2:5].cast({"s": pl.Float32})
    write(tmp_path, {"a.parquet": ROWS[:2], "b.parquet": narrow, "c.parquet": ROWS[5:]})
    by = (pl.int_range(pl.len()) // 4).alias("half")
    assert_same(evaluate(tmp_path, by=by), evaluate(ROWS, by=by))
