"""The dtypes, values and names of labels, scores, weights and keys."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from math import inf, nan
from zoneinfo import ZoneInfo

import polars as pl
import polars.selectors as cs
import pytest

import plmetrics as plm
from tests.sources.support import ROWS, evaluate, write
from tests.support import assert_same, small_parts

# Two values of each dtype that are as close as it allows.
NEIGHBOURS = {
    pl.Boolean: [False, True],
    pl.Int8: [-128, -127],
    pl.Int64: [2**63 - 2, 2**63 - 1],
    pl.UInt64: [2**64 - 2, 2**64 - 1],
    pl.Int128: [-(2**126), 1 - 2**126],
    pl.UInt128: [2**128 - 2, 2**128 - 1],
    pl.Float16: [1, 1 + 2**-10],
    pl.Float32: [1, 1 + 2**-23],
    pl.Float64: [0, 5e-324],
    pl.Decimal(38, 30): [Decimal("0.1"), Decimal("0.1" + "0" * 28 + "1")],
}
PARIS = ZoneInfo("Europe/Paris")
# Keys in ascending order.
KEYS = [
    pl.Series([False, True]),
    pl.Series(["", "B", "a"]),
    pl.Series(["a", "z"], dtype=pl.Categorical),
    pl.Series(["z", "a"], dtype=pl.Categorical("named keys")).reverse(),
    pl.Series(["low", "high"], dtype=pl.Enum(["low", "unused", "high"])),
    pl.Series([b"", b"\xff"]),
    pl.Series([-(2**63), 2**63 - 1]),
    pl.Series([0, 2**64 - 1], dtype=pl.UInt64),
    pl.Series([-(2**100), 2**100], dtype=pl.Int128),
    pl.Series([-inf, 0.5, nan]),
    pl.Series([0.5, 1.5], dtype=pl.Float16),
    pl.Series([Decimal("1.10"), Decimal("1.11")]),
    pl.Series([date(1960, 1, 1), date(2024, 1, 1)]),
    pl.Series([time(1), time(2)]),
    pl.Series([timedelta(-1), timedelta(1)]),
    pl.Series([datetime(2024, 10, 27, hour, tzinfo=PARIS) for hour in (1, 4)]),
    pl.Series([{"a": 1, "b": "y"}, {"a": 1, "b": "z"}]),
    pl.Series([[], [1], [1, 2]]),
    pl.Series([[1, 2], [2, 1]], dtype=pl.Array(pl.Int8, 2)),
    pl.Series([], dtype=pl.Null),
]


@pytest.mark.parametrize("dtype", NEIGHBOURS, ids=str)
def test_every_score_dtype_ranks_exactly(dtype, tmp_path):
    low, high = NEIGHBOURS[dtype]
    df = pl.DataFrame({"y": [0, 1, 0], "s": pl.Series([low, high, high], dtype=dtype)})
    assert df.select(plm.roc_auc("y", "s")).item() == 3 / 4
    for data in (df, write(tmp_path, {"a.parquet": df})):
        assert evaluate(data)["roc_auc"].item() == 3 / 4


@pytest.mark.parametrize("dtype", NEIGHBOURS, ids=str)
def test_every_numeric_dtype_serves_every_role(dtype):
    df = pl.DataFrame({"y": [0, 1, 1, 0], "s": [0, 1, 0, 1], "w": [1, 1, 1, 0]})
    options = {"weight": "w", "metrics": ["roc_auc", "tp", "fp", "brier"]}
    assert_same(evaluate(df.cast(dtype), **options), evaluate(df, **options))


@pytest.mark.parametrize("dtype", [pl.Float16, pl.Float32, pl.Float64, pl.Decimal(3, 2)], ids=str)
def test_a_threshold_selects_as_polars_compares(dtype):
    df = pl.DataFrame({"y": [1, 1, 1], "s": [0.1, 0.3, 0.7]}).cast({"s": dtype})
    for threshold in (0.1, 0.3, 0.7):
        selected = df.filter(pl.col("s") >= threshold).height
        assert evaluate(df, threshold=threshold)["tp"].item() == selected


@pytest.mark.parametrize("keys", KEYS, ids=lambda keys: str(keys.dtype))
@pytest.mark.parametrize("memory", [5, 1000])
def test_every_key_dtype(keys, memory):
    keys = keys.clone().extend_constant(None, 1).alias("k")
    df = keys.reverse().to_frame().join(ROWS[:4], how="cross")
    with small_parts(memory):
        result = evaluate(df, by="k")
    assert_same(result.select("k"), keys.to_frame())
    assert result.select("n", "roc_auc").unique().rows() == [(4, 3 / 4)]


@pytest.mark.parametrize("memory", [3, 1000])
def test_equal_float_keys_are_one_segment(memory):
    df = ROWS.with_columns(k=pl.Series([0.0, -0.0, nan, -nan] * 2))
    with small_parts(memory):
        assert evaluate(df, by="k")["n"].to_list() == [4, 4]


@pytest.mark.parametrize(
    ("labels", "pos_label"),
    [
        (pl.Series(["ok", "bad"]), "bad"),
        (pl.Series(["ok", "bad"], dtype=pl.Categorical), "bad"),
        (pl.Series(["ok", "bad"], dtype=pl.Enum(["bad", "ok"])), "bad"),
        (pl.Series(["0", "1"], dtype=pl.Categorical("named")), 1),
        (pl.Series(["0", "1"]), 1),
        (pl.Series([1, -1]), -1),
        (pl.Series([1, 2], dtype=pl.UInt8), "2"),
        (pl.Series([1, 0]), 0),
        (pl.Series([0.2, 0.1], dtype=pl.Float32), 0.1),
        (pl.Series([True, False]), False),
        (pl.Series([True, False]), "false"),
        (pl.Series([date(2024, 1, 1), date(2024, 1, 2)]), "2024-01-02"),
        (pl.Series([datetime(2024, 1, day, tzinfo=PARIS) for day in (1, 2)]), "2024-01-02"),
        (pl.Series([datetime(2024, 1, day, tzinfo=PARIS) for day in (1, 2)]), date(2024, 1, 2)),
        (pl.Series([datetime(2024, 1, 1, hour) for hour in (1, 2)]), datetime(2024, 1, 1, 2)),
    ],
    ids=lambda given: str(getattr(given, "dtype", given)),
)
def test_pos_label(labels, pos_label):
    df = ROWS.with_columns(y=labels.gather(ROWS["y"]))
    assert_same(evaluate(df, pos_label=pos_label), evaluate(ROWS))
    for metric in (plm.roc_auc, plm.recall):
        assert df.select(metric("y", "s", pos_label=pos_label)).equals(
            ROWS.select(metric("y", "s"))
        )


@pytest.mark.parametrize("gap", [None, nan])
@pytest.mark.parametrize("column", ["y", "s", "w"])
def test_missing_values_raise_or_are_dropped_model_by_model(column, gap):
    full = ROWS.with_columns(pl.col("y").cast(pl.Float64), t="s", w=pl.col("s") + 1)
    df = full.with_columns(full[column].scatter(0, gap))
    options = {"weight": "w", "threshold": 0.5}
    with pytest.raises(plm.InputError, match=f"'{column}' has missing values.*missing=\"drop\""):
        evaluate(df, **options)
    result = evaluate(df, scores=["s", "t"], missing="drop", **options)
    assert result["dropped"].to_list() == [1, int(column != "s")]
    assert_same(result[0].drop("dropped"), evaluate(df[1:], **options))


@pytest.mark.parametrize("column", ["y", "s", "w"])
@pytest.mark.parametrize("gap", [pl.lit(None), pl.lit(nan)], ids=["null", "NaN"])
def test_a_column_may_be_wholly_missing(column, gap):
    df = ROWS.with_columns(w=1).with_columns(gap.alias(column))
    result = evaluate(df, weight="w", missing="drop", metrics=["roc_auc", "f1", "brier"])
    assert result.select("n", "dropped", "roc_auc", "brier").row(0) == (0, 8, None, None)


def test_constants_and_expressions(tmp_path):
    result = evaluate(ROWS, label=pl.col("y") == 0, scores=-pl.col("s"), weight=pl.lit(2))
    assert result.select("n", "roc_auc").equals(evaluate(ROWS).select("n", "roc_auc"))
    write(tmp_path, {"a.parquet": ROWS, "a.csv": ROWS})
    for data in (ROWS, ROWS.to_arrow(), *tmp_path.iterdir()):
        result = evaluate(data, label=pl.lit(True), scores=pl.lit(0.5), by=pl.lit("all").alias("k"))
        assert result.select("k", "n").row(0) == ("all", 8)


ODD = ["*", "^a$", "", " a.b ", "cs.x", "label", "weight", "score0", "key0", "group", "0:y"]


@pytest.mark.parametrize("shift", range(len(ODD)))
def test_any_name_in_any_role(shift, tmp_path):
    df = ROWS.with_columns(w=pl.col("s") + 1)
    y, s, g, w = names = (ODD * 2)[shift : shift + 4]
    renamed = pl.DataFrame(dict(zip(names, df.get_columns(), strict=True)) | {"a": range(8)})
    right = evaluate(df, by="g", weight="w", threshold=0.5)
    files = ["a.parquet"]
    if all(name == name.strip() != "" for name in names):
        files.append("a.csv")
    write(tmp_path, dict.fromkeys(files, renamed))
    for data in (renamed, renamed.lazy(), *(tmp_path / file for file in files)):
        result = evaluate(data, label=y, scores=s, by=g, weight=w, threshold=0.5)
        assert result.columns == [g, *right.columns[1:]]
        assert result.rows() == [(key, s, *rest) for key, _, *rest in right.rows()]


def test_a_selector_may_pick_a_name_that_looks_like_a_pattern(tmp_path):
    df = pl.DataFrame({"y": ROWS["y"], "*": ROWS["s"], "^y$": -ROWS["s"]})
    for data in (df, write(tmp_path, {"a.parquet": df})):
        assert evaluate(data, scores=cs.float())["model"].to_list() == ["*", "^y$"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scores": "S"}, "no column 'S'. Did you mean 's'"),
        ({"by": pl.col("gg").str.len_chars()}, "no column 'gg'"),
        ({"scores": "g"}, "score column 'g' has dtype String. Use an integer"),
        ({"weight": "g"}, "weight column 'g' has dtype String"),
        ({"label": "g"}, "label column 'g' has dtype String.*`pos_label`"),
        ({"label": pl.struct("y")}, "label column 'y' has dtype Struct"),
        ({"label": cs.numeric()}, "`label` gives 2 columns"),
        ({"scores": cs.date()}, "`scores` matches no column"),
        ({"scores": ["s", -pl.col("s")]}, "`scores` repeats a name: 's', 's'"),
        ({"scores": ROWS["s"]}, "`scores` has a Series. Use a column name"),
        ({"scores": pl.col("g") - 1}, "Cannot compute"),
        ({"by": ["g", pl.col("g") == "a"]}, "Two different keys are named 'g'. Alias"),
        ({"by": pl.col("g").alias("n")}, "key 'n' has the name of a result column. Rename"),
        ({"slices": []}, "`slices` is empty"),
        ({"pos_label": "yes"}, "`pos_label` is 'yes', which is not a value of the column 'y'"),
        ({"pos_label": 0.5}, "`pos_label` is 0.5"),
        ({"lower_is_positive": pl.col("s")}, "`lower_is_positive` is .*Use True, or the names"),
        ({"missing": "skip"}, "`missing` is 'skip'. Use one of 'raise', 'drop'"),
        ({"threshold": nan}, "`threshold` has the value nan"),
        ({"threshold": {"t": 0.5}}, "no entry for the model 's', only for 't'"),
        ({"storage_options": "secret"}, "^`storage_options` is a str. Use a dict"),
    ],
)
def test_names_and_dtypes_are_checked_at_the_call(options, message):
    with pytest.raises(plm.InputError, match=message):
        plm.evaluate(ROWS.lazy(), **{"label": "y", "scores": "s", **options})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight": -pl.col("s")}, "weight column 's' has the value -0.875.*not negative"),
        ({"weight": pl.col("s") / 0}, "weight column 's' has the value inf.*finite"),
        ({"label": pl.col("y") + 1}, "'y' has the values 1, 2.*`pos_label`"),
        ({"label": "g", "pos_label": "A"}, "'g' has the values 'a', 'b'. With pos_label='A'"),
        (
            {"scores": pl.col("s") * 2, "metrics": "ece"},
            r"'s' has the value 1.75, outside \[0, 1\]",
        ),
    ],
)
def test_values_are_checked_when_collected(options, message):
    result = plm.evaluate(ROWS.lazy(), **{"label": "y", "scores": "s", **options})
    with pytest.raises(plm.InputError, match=message):
        result.collect()
