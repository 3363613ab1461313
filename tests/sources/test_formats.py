"""JSON Lines, Excel and Arrow streams, and files that Polars would read too much of at once."""

import gzip
import json
from datetime import datetime

import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import plmetrics as plm
from plmetrics.execution.runner import Runner
from plmetrics.sources import arrow, formats, paging
from plmetrics.sources.loading import load
from plmetrics.sources.source import Wanted, open_source
from plmetrics.sources.text import records
from tests.sources.support import ROWS, evaluate, write
from tests.support import assert_same, scored, small_parts

WRITERS = {
    "a.jsonl": pl.DataFrame.write_ndjson,
    "a.json": pl.DataFrame.write_json,
    "a.ndjson.gz": lambda df, path: path.write_bytes(gzip.compress(df.write_ndjson().encode())),
    "a.xlsx": pl.DataFrame.write_excel,
    "a.txt": lambda df, path: df.write_csv(path, separator="\t"),
    "a.csv.zst": lambda df, path: path.write_bytes(pa.compress(df.write_csv().encode(), "zstd")),
    "a.arrow": pl.DataFrame.write_ipc_stream,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_format_by_itself_and_in_partitions(name, tmp_path):
    WRITERS[name](ROWS, tmp_path / name)
    assert_same(evaluate(tmp_path / name, by="g"), evaluate(ROWS, by="g"))
    for (key,), rows in ROWS.partition_by("g", as_dict=True, include_key=False).items():
        (tmp_path / f"t/g={key}").mkdir(parents=True)
        WRITERS[name](rows, tmp_path / f"t/g={key}" / name)
    with small_parts(3):
        assert_same(evaluate(tmp_path / "t", by="g"), evaluate(ROWS, by="g"))


@pytest.mark.parametrize("name", ["a.jsonl", "a.xlsx", "a.arrow", "a.csv.gz"])
def test_a_damaged_file_is_named(name, tmp_path):
    with pytest.raises(plm.InputError, match=f"(Cannot read|In) '[^']*{name}'"):
        evaluate(write(tmp_path, {name: "not what it says"}) / name)


def test_json_lines_whose_fields_come_late(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "BLOCK_BYTES", 400)
    text = '{"y": 0, "s": 1}\n' * 200 + '{"y": 1, "s": 1.5, "g": "a"}\n{"y": 0, "s": 1, "g": "a"}'
    result = evaluate(write(tmp_path, {"a.jsonl": text}), by="g")
    assert result.select("g", "n", "roc_auc").rows() == [("a", 2, 1), (None, 200, None)]


@pytest.mark.parametrize("title_row", [0, 1])
def test_a_sheet_with_a_title_and_capitals(title_row, tmp_path):
    from xlsxwriter import Workbook

    with Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet().write(0, 0, "A cover sheet")
        book.add_worksheet()
        sheet = book.add_worksheet()
        sheet.write(title_row, 0, "Scores")
        for index, row in enumerate([("Y", "S ", "G"), *ROWS.rows(), (1, "NA", "a")], 3):
            sheet.write_row(index, 1, row)
    result = evaluate(tmp_path, by="g", missing="drop")
    assert_same(result.drop("dropped"), evaluate(ROWS, by="g"))
    assert result["dropped"].to_list() == [1, 0]


def test_numbers_among_text_are_not_rounded(tmp_path):
    from xlsxwriter import Workbook

    with Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for index, row in enumerate([("y", "s"), (0, 1e-12), (1, 2e-12), ("1", "0.5")]):
            sheet.write_row(index, 0, row)
    write(tmp_path, {"a.jsonl": '{"y": 0, "s": 1e-12}\n{"y": 1, "s": 2e-12}\n{"y": 1, "s": "0.5"}'})
    for name in ("a.xlsx", "a.jsonl"):
        assert evaluate(tmp_path / name).select("n", "roc_auc").row(0) == (3, 1)


@pytest.mark.parametrize("store_schema", [False, True])
def test_spark_timestamps_beyond_the_range_of_nanoseconds(store_schema, tmp_path):
    ends = [datetime(2999, 12, 31), datetime(9999, 12, 31)]
    table = ROWS.with_columns(t=pl.Series(ends * 4)).to_arrow()
    options = {"use_deprecated_int96_timestamps": True, "store_schema": store_schema}
    pq.write_table(table, tmp_path / "a.parquet", **options)
    assert evaluate(tmp_path, by="t")["t"].to_list() == ends


def test_nanoseconds_stay_apart(tmp_path):
    write(
        tmp_path, {"a.parquet": ROWS.with_columns(t=pl.Series([1, 2] * 4, dtype=pl.Datetime("ns")))}
    )
    assert evaluate(tmp_path, by="t")["n"].to_list() == [4, 4]


def test_many_files_of_which_one_differs(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "_MANY_FILES", 2)
    parts = [ROWS[:2], ROWS[2:4].cast({"g": pl.Enum(["a"])}), ROWS[4:6].cast({"s": pl.Float32})]
    parts.append(ROWS[6:].with_columns(unused=pl.lit(1, pl.Int128)))
    write(tmp_path, {f"{index}.parquet": part for index, part in enumerate(parts)})
    with small_parts(3):
        assert_same(evaluate(tmp_path, by="g"), evaluate(ROWS, by="g"))


def chunks_of(data, names, rows):
    source = open_source(data, Wanted([pl.col(name) for name in names]), None)
    runner = Runner(rows, row_bytes=100)
    return load(source, lambda frame: frame.select(names), [], runner, runner)(None)


@pytest.mark.parametrize("kind", ["parquet", "wide parquet", "uncompressed", "lz4", "Polars"])
def test_one_large_row_group_or_batch_is_read_in_pieces(kind, tmp_path, monkeypatch):
    df = scored(3000).select("y", "a", pl.col("g").cast(pl.Categorical), t=datetime(9999, 1, 1))
    path = tmp_path / ("a.parquet" if "parquet" in kind else "a.arrow")
    if kind == "wide parquet":
        df = df.with_columns(pl.col("a").alias(f"a{index}") for index in range(12))
    if kind == "Polars":
        df.write_ipc(path)
    elif "parquet" in kind:
        pq.write_table(df.to_arrow(), path, use_deprecated_int96_timestamps=True)
    else:
        pyarrow.feather.write_feather(df.to_arrow(), path, compression=kind, chunksize=df.height)
    monkeypatch.setattr(paging, "_HARMLESS_BYTES", 0)
    monkeypatch.setattr(arrow, "PIECE_BYTES", 5000)
    monkeypatch.setattr("plmetrics.sources.loading._windows", None)
    assert chunks_of(path, df.columns, 2000).collect().equals(df)


@pytest.mark.parametrize("form", ["frame", "lazy", "parquet", "csv"])
def test_long_text_makes_chunks_shorter(form, tmp_path, monkeypatch):
    monkeypatch.setattr("plmetrics.sources.room._SMALL_FILES_BYTES", 0)

    def heights(length):
        df = pl.DataFrame({"k": ["x" * length] * 3000})
        data = {"frame": df, "lazy": df.lazy()}.get(form)
        if data is None:
            data = write(tmp_path, {f"a.{form}": df})
        return list(chunks_of(data, ["k"], 1000).compute(len))

    assert heights(10) == [1000] * 3
    assert max(heights(200)) < 200
    assert sum(heights(200)) == 3000


def as_json(rows, extension):
    return json.dumps(rows) if extension == "json" else "\n".join(map(json.dumps, rows))


@pytest.mark.parametrize("extension", ["json", "jsonl"])
def test_json_as_python_writes_it(extension, tmp_path, monkeypatch):
    monkeypatch.setattr(records, "BLOCK_BYTES", 200)
    more = {"y": [1, 0, 1], "s": [float("nan"), float("-inf"), 2.0], "g": [None] * 3}
    expected = pl.concat([ROWS, pl.DataFrame(more)])
    rows = [*expected.to_dicts()[:-1], {"y": 1, "s": 2, "g": float("nan")}]
    rows = [row | {"extra": [[1], {"a": 1}, "b"][index % 3]} for index, row in enumerate(rows)]
    write(tmp_path, {f"a.{extension}": as_json(rows, extension)})
    options = {"by": "g", "missing": "drop"}
    assert_same(evaluate(tmp_path, **options), evaluate(expected, **options))


@pytest.mark.parametrize("extension", ["json", "jsonl"])
def test_json_integers_are_never_rounded(extension, tmp_path):
    rows = [{"y": 1, "s": 2**53 + 1, "t": 1e20}, {"y": 0, "s": 2**53, "t": 0.5}]
    assert (
        evaluate(write(tmp_path, {f"a.{extension}": as_json(rows, extension)}))["roc_auc"][0] == 1
    )
    write(tmp_path, {f"a.{extension}": as_json([*rows, {"y": 0, "s": 0.5, "t": 1}], extension)})
    assert evaluate(tmp_path, scores="t")["roc_auc"][0] == 1
    with pytest.raises(plm.InputError, match=f"a.json.*'s' has the value {2**53 + 1}"):
        evaluate(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"y": 1, "s": 2}\n{"y": 0, "s": {"a": 1}}', "'s' has values of several kinds"),
        ('{"y": 1, "s": 2}\n{"y": 0,', "The line '{\"y\": 0,' is not a whole JSON value"),
        ("[[1, 0.5], [0, 0.2]]", "A row is not an object"),
    ],
)
def test_json_that_is_not_a_table(text, message, tmp_path):
    with pytest.raises(plm.InputError, match=f"a.json.*{message}"):
        evaluate(write(tmp_path, {"a.json": text}) / "a.json")


def test_an_unknown_extension_gets_a_remedy(tmp_path):
    with pytest.raises(plm.InputError, match=r"a.dat.*extension of its format, such as .csv"):
        evaluate(write(tmp_path, {"a.dat": ROWS.write_csv()}) / "a.dat")
