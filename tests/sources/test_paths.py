"""Files, folders, globs, lists and hive partitions."""

from datetime import date

import polars as pl
import polars.selectors as cs
import pytest

import plmetrics as plm
from tests.sources.support import ROWS, evaluate, write
from tests.support import assert_same, small_parts

HALVES = {"a.parquet": ROWS[:4], "deep/b.parquet": ROWS[4:]}
PAIR = ROWS[:2].drop("g")


@pytest.mark.parametrize(
    "given",
    [
        "t[1]",
        "t[1]/",
        "./t[1]/deep/..",
        "~/t[1]",
        "t*",
        "t*/**",
        "t*/**/*.parquet",
        "**/?.parquet",
        ["t[1]/a.parquet", "t[1]/deep"],
        ("t*/deep/*", "t*/a.*"),
    ],
)
def test_ways_to_name_the_same_files(given, tmp_path, monkeypatch):
    home = write(tmp_path / "_my [data]" / "t[1]", HALVES).parent
    monkeypatch.chdir(home)
    monkeypatch.setenv("HOME", str(home))
    result = plm.evaluate(given, label="y", scores="s", by="g")
    monkeypatch.chdir(tmp_path)
    assert_same(result, evaluate(ROWS, by="g"))


def test_a_file_url_and_a_file_with_no_extension(tmp_path):
    write(tmp_path, {"my data/000000_0": ROWS})
    assert_same(evaluate((tmp_path / "my data").as_uri()), evaluate(ROWS))


def test_a_file_that_is_listed_twice_counts_twice(tmp_path):
    path = write(tmp_path, {"k=1/a.parquet": ROWS}) / "k=1/a.parquet"
    assert evaluate([path, path], by="k").select("k", "n").rows() == [(1, 16)]


@pytest.mark.parametrize("pattern", ["", "*", "**/*"])
def test_leftovers_are_passed_over(pattern, tmp_path):
    temporary = ["_SUCCESS", ".a.parquet.crc", "_temporary/0/c.parquet", "README.md", "_metadata"]
    write(tmp_path, HALVES | dict.fromkeys(temporary, "not data"))
    assert_same(evaluate(tmp_path / pattern), evaluate(ROWS))


def test_a_hidden_name_that_is_spelt_out_is_read(tmp_path):
    write(tmp_path, {"run/_staged/_a.parquet": ROWS})
    for given in ("run/_staged/_a.parquet", "*/_staged/_a.parquet"):
        assert_same(evaluate(tmp_path / given), evaluate(ROWS))


def test_linked_folders_are_read_once(tmp_path):
    folder = write(tmp_path / "in", {"day/a.parquet": ROWS[:4]})
    (folder / "more").symlink_to(write(tmp_path / "elsewhere", {"b.parquet": ROWS[4:]}))
    (folder / "latest").symlink_to(folder / "day")
    (folder / "day" / "up").symlink_to(tmp_path)
    assert_same(evaluate(folder), evaluate(ROWS))


@pytest.mark.parametrize("pattern", ["", "*", "**/*.parquet", "*/*.parquet"])
def test_a_file_that_is_reached_twice_counts_once(pattern, tmp_path):
    write(tmp_path, {"v=1/a.parquet": ROWS})
    (tmp_path / "latest").symlink_to(tmp_path / "v=1")
    (tmp_path / "v=1/0.parquet").symlink_to(tmp_path / "v=1/a.parquet")
    assert evaluate(tmp_path / pattern, by="v").select("v", "n").rows() == [(1, 8)]


@pytest.mark.parametrize("pattern", ["v=[!1]", "v=[^1]/*.parquet"])
def test_a_negated_set_picks_the_other_files(pattern, tmp_path):
    write(tmp_path, {"v=1/a.parquet": ROWS, "v=2/a.parquet": ROWS})
    assert evaluate(tmp_path / pattern, by="v")["v"].to_list() == [2]


def test_text_files_with_rows_are_read_and_notes_are_not(tmp_path):
    notes = {"README.txt": "Scores, by day.\nAsk Kim, or Lee.", "run.json": '{"label": "y"}'}
    write(tmp_path, {"a.csv": ROWS[:4], "b.txt": ROWS[4:], **notes})
    assert_same(evaluate(tmp_path), evaluate(ROWS))
    assert_same(evaluate(tmp_path / "b*.txt"), evaluate(ROWS[4:]))


def test_a_result_beside_the_data_is_not_data(tmp_path):
    write(tmp_path, {"a.parquet": ROWS.with_columns(k=1)})
    evaluate(tmp_path, by=["g", "k"]).write_json(tmp_path / "metrics.json")
    assert evaluate(tmp_path, by=["g", "k"])["n"].to_list() == [4, 4]


@pytest.mark.parametrize(
    ("files", "given", "message"),
    [
        ({}, "absent.parquet", "No data files match 'absent.parquet'"),
        ({"t/_SUCCESS": ""}, "t", "No data files match 't'"),
        ({"a.parquet": ROWS}, ["a.parquet", "b*"], r"No data files match 'b\*'"),
        ({"a.parquet": ROWS}, "", "empty"),
        ({}, [], "empty"),
        ({"a.parquet": ROWS, "b.parquet": ""}, ".", "Cannot read .*b.parquet"),
        ({"a.parquet": ROWS, "b.zip": "PK" * 20}, ".", "Cannot read .*b.zip"),
        ({"a.arrow": "ARROW1"}, ".", "Cannot read .*a.arrow"),
        ({"a.parquet": ROWS, "b.csv": ROWS}, ".", "different formats.*a.parquet.*b.csv"),
        ({"a.parquet": ROWS, "b.txt": ROWS}, ".", "different formats.*a.parquet.*b.txt"),
        ({"a.parquet": ROWS, "b.json": ROWS}, ".", "different formats.*a.parquet.*b.json"),
        ({"a.csv": ROWS, "b.txt": "1,0.5,a\n0,0.2,a\n"}, ".", "b.txt' has no column"),
        ({"a.csv": ROWS, "b.txt": "1,0.5\n0,0.2,a\n"}, ".", "b.txt"),
        ({"a.csv": ROWS, "b.txt": "y s\n1 0.5\n0 0.2\n"}, ".", "b.txt' has no column"),
        ({"a.parquet": ROWS, "_delta_log/0.json": "{}"}, ".", "Cannot read the table"),
        ({"a.parquet": ROWS, "b.parquet": ROWS.drop("s")}, ".", "b.parquet' has no column 's'"),
    ],
)
def test_errors_at_the_call(files, given, message, tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, files))
    with pytest.raises(plm.InputError, match=message):
        plm.evaluate(given, label="y", scores="s")


@pytest.mark.parametrize(
    ("folders", "dtype", "values"),
    [
        (["10", "-2", "9"], pl.Int64, [-2, 9, 10]),
        (["2024-02-01", "2024-01-31"], pl.Date, [date(2024, 1, 31), date(2024, 2, 1)]),
        (["1", "__HIVE_DEFAULT_PARTITION__"], pl.Int64, [1, None]),
        (["__HIVE_DEFAULT_PARTITION__"], pl.String, [None]),
        (["007", "7"], pl.String, ["007", "7"]),
        (["+1", "1", "%201"], pl.String, [" 1", "+1", "1"]),
        (["2024-1-5"], pl.String, ["2024-1-5"]),
        (["true", "false"], pl.String, ["false", "true"]),
        (["9" * 20], pl.String, ["9" * 20]),
        (["a%2Fb%3Dc", "%C3%A9", "x=y", "", "[*]"], pl.String, ["", "[*]", "a/b=c", "x=y", "é"]),
    ],
)
def test_a_hive_key_is_typed_only_if_it_is_written_back(folders, dtype, values, tmp_path):
    write(tmp_path, {f"_k={folder}/a.parquet": PAIR for folder in folders})
    keys = evaluate(tmp_path, by="_k")["_k"]
    assert (keys.dtype, keys.to_list()) == (dtype, values)


@pytest.mark.parametrize("extension", ["parquet", "arrow", "csv"])
@pytest.mark.parametrize("memory", [3, 1000])
def test_hive_keys_as_models_segments_and_labels(extension, memory, tmp_path):
    long = pl.concat([ROWS.with_columns(model=2), ROWS.with_columns(-pl.col("s"), model=10)])
    long = long.cast({"model": pl.Int64})
    parts = long.partition_by("model", "g", "y", as_dict=True, include_key=False)
    write(tmp_path, {f"model={m}/g={g}/y={y}/a.{extension}": df for (m, g, y), df in parts.items()})
    with small_parts(memory):
        result = evaluate(tmp_path, by=["g", "model"], threshold={2: 0.5, 10: -0.5})
    assert_same(result, evaluate(long, by=["g", "model"], threshold={2: 0.5, 10: -0.5}))


def test_a_key_above_the_path_is_a_column_only_by_name(tmp_path):
    folder = write(tmp_path / "run=3" / "s=9" / "t", {"k=1/a.parquet": PAIR})
    assert evaluate(folder, by="run").select("run", "roc_auc").row(0) == (3, 1)
    assert evaluate(folder, by=cs.integer() - cs.by_name("y")).columns[:2] == ["k", "model"]


def test_a_column_in_the_file_goes_before_its_folder(tmp_path):
    files = {"k=1/a.parquet": PAIR.with_columns(k=pl.lit("01")), "k=2/a.parquet": PAIR}
    assert evaluate(write(tmp_path, files), by="k")["k"].to_list() == ["01", "2"]


def test_a_file_outside_the_partitions_is_an_error_only_for_their_key(tmp_path):
    write(tmp_path, {"k=1/a.parquet": PAIR, "empty.parquet": PAIR.clear()})
    assert evaluate(tmp_path, by="k")["n"].to_list() == [2]
    write(tmp_path, {"stray.parquet": PAIR})
    assert evaluate(tmp_path)["n"].to_list() == [4]
    with pytest.raises(plm.InputError, match=r"stray.parquet' has no column 'k'"):
        evaluate(tmp_path, by="k")
