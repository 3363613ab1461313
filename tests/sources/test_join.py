"""Left-joining a second source."""

import json
from contextlib import nullcontext

import polars as pl
import pytest

import plmetrics as plm
from plmetrics.sources import loading
from plmetrics.sources.source import Filtered, Joined, columns_among
from tests.sources.support import ROWS, command, evaluate, write
from tests.support import assert_same, scored, small_parts

NUMBERED = ROWS.with_row_index("id")
SCORES, LABELS = NUMBERED.drop("y"), NUMBERED.select("id", "y").reverse()


@pytest.fixture(params=["whole", "in parts"])
def memory(request):
    with nullcontext() if request.param == "whole" else small_parts(12):
        yield


def joined(folder, left, right, on=("id",), extensions=("parquet", "parquet")):
    files = {f"scores.{extensions[0]}": left, f"labels.{extensions[1]}": right}
    return Joined(*(write(folder, files) / name for name in files), on)


@pytest.mark.parametrize("rows", [150, 10_000])
@pytest.mark.parametrize("on", [["id"], ["g", "k"]])
def test_a_join_gives_what_polars_gives(on, rows, tmp_path):
    left = scored().drop("w")
    right = scored(seed=1).select(*on, "w").unique(on, keep="first", maintain_order=True)[2:]
    options = {"scores": "a", "weight": "w", "by": "sex", "missing": "drop"}
    with small_parts(rows):
        result = evaluate(joined(tmp_path, left, right, on), **options)
    assert_same(result, evaluate(left.join(right, on, "left"), **options))
    assert result["dropped"].sum() > 0


def test_a_join_on_a_cluster(client, tmp_path, monkeypatch):
    df = scored()
    data = joined(
        tmp_path, df.drop("y"), df.select("id", "y").reverse(), extensions=("csv", "arrow")
    )
    for broadcast_rows in (100, 1000):
        monkeypatch.setattr(loading, "_BROADCAST_ROWS", broadcast_rows)
        result = evaluate(data, scores="a", by="g", executor=client)
        assert_same(result, evaluate(df, scores="a", by="g"))


@pytest.mark.usefixtures("memory")
def test_a_repeated_key_is_an_error_and_a_null_key_matches_nothing(tmp_path):
    with pytest.raises(plm.InputError, match=r"'id' has the value 7 more than once in .*labels"):
        evaluate(joined(tmp_path, SCORES, pl.concat([LABELS, LABELS[0]])))
    no_id = pl.when(pl.col("id") > 1).then("id")
    data = joined(tmp_path, SCORES.with_columns(no_id), LABELS.with_columns(no_id))
    assert evaluate(data, missing="drop").select("n", "dropped").row(0) == (6, 2)


@pytest.mark.usefixtures("memory")
@pytest.mark.parametrize(
    ("condition", "kept"),
    [("day = 1 AND late < 6", ROWS[:6]), ("day = 1 AND (late < 2 OR s > 0.7)", ROWS[[0, 1, 5, 6]])],
)
def test_a_filter_prunes_and_sees_both_sides(condition, kept, tmp_path):
    write(tmp_path, {"t/day=1/a.parquet": SCORES, "t/day=2/a.parquet": SCORES})
    write(tmp_path, {"labels.csv": LABELS.with_columns(late="id")})
    data = Filtered(Joined(tmp_path / "t", tmp_path / "labels.csv", ["id"]), pl.sql_expr(condition))
    result = plm.evaluate(data, label="y", scores="s")
    (tmp_path / "t/day=2/a.parquet").unlink()
    assert_same(result, evaluate(kept))


@pytest.mark.usefixtures("memory")
def test_an_expression_over_all_joined_rows(tmp_path):
    high = (pl.col("s") > pl.col("y").mean()).alias("high")
    assert_same(evaluate(joined(tmp_path, SCORES, LABELS), by=high), evaluate(ROWS, by=high))


@pytest.mark.parametrize(
    ("left_ids", "right_ids", "extensions", "matches"),
    [
        (["007", "7"], ["007", "8"], ("csv", "csv"), 1),
        (["007", "008"], ["7", "8"], ("csv", "csv"), 0),
        (["007", "008"], ["007", "008"], ("parquet", "csv"), 2),
        (["7", "x"], [7, 8], ("parquet", "csv"), 1),
        ([7, 8], ["007", "008"], ("parquet", "csv"), 2),
        (pl.Series([7, 8], dtype=pl.Int8), [7.0, 8.5], ("parquet", "parquet"), 1),
        (pl.Series(["a", "b"], dtype=pl.Categorical("k")), ["b", "c"], ("arrow", "csv"), 1),
    ],
)
def test_keys_of_different_dtypes(left_ids, right_ids, extensions, matches, tmp_path):
    left, right = {"id": left_ids, "s": [0.5, 0.7]}, {"id": right_ids, "y": [0, 1]}
    data = joined(tmp_path, left, right, extensions=extensions)
    assert evaluate(data, missing="drop")["n"].item() == matches


def test_a_name_on_both_sides(tmp_path):
    stale = NUMBERED.with_columns(y=0)
    data = joined(tmp_path, stale, LABELS.with_columns(g=pl.lit("z")))
    with pytest.raises(plm.InputError, match="Choose one, as 'y_left' or 'y_right'"):
        evaluate(data)
    assert_same(evaluate(data, label="y_right", by="g"), evaluate(ROWS, by="g"))
    result = evaluate(data, label="y_left", by="g_right")
    assert result.select("g_right", "positives").rows() == [("z", 0)]


@pytest.mark.parametrize(
    ("on", "by", "message"),
    [
        (["idd"], [], "Did you mean 'id'"),
        (["g"], [], "no column 'g' in .*labels"),
        (["id"], ["gg"], "Did you mean 'g'"),
    ],
)
def test_unknown_columns(on, by, message, tmp_path):
    with pytest.raises(plm.InputError, match=message):
        evaluate(joined(tmp_path, SCORES, LABELS, on), by=by)


def test_two_joins_from_the_shell(tmp_path, capfd):
    files = {"s.csv": SCORES.drop("g"), "y.csv": LABELS, "g.jsonl": NUMBERED.select("id", "g")}
    scores, labels, groups = (write(tmp_path, files) / name for name in files)
    flags = ["--label=Y", "--score=s", "--by=g", "--on=id", "--out=-"]
    rows = command(capfd, scores, "--join", labels, "--join", groups, *flags)
    assert rows == json.loads(evaluate(ROWS, by="g").write_json())


def test_which_texts_are_columns(tmp_path):
    write(tmp_path, {"t/k=1/a.csv": "Scores\nid,Log Odds\n1,2\n", "labels.parquet": {"a-b": [1]}})
    data = Joined(tmp_path / "t", tmp_path / "labels.parquet", ["id"])
    assert columns_among(data, ["log odds", "a-b", "k", "id + 1"], None) == {"log odds", "a-b", "k"}


def test_dates_that_one_side_leaves_unclear_are_an_error(tmp_path, capfd):
    scores = "day,s\n29/03/2025,0.9\n02/04/2025,0.1\n"
    write(tmp_path, {"a.csv": scores, "b.csv": "day,y\n02/04/2025,1\n"})
    flags = ["--on=day", "--label=y", "--score=s", "--missing=drop", "--out=-"]
    with pytest.raises(plm.InputError, match=r"b\.csv' text such as '02/04/2025'"):
        command(capfd, tmp_path / "a.csv", "--join", tmp_path / "b.csv", *flags)
