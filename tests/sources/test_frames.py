"""Arrow and pandas tables, and dicts of arrays."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
import pyarrow as pa
import pytest

import plmetrics as plm
from tests.sources.support import ROWS, evaluate
from tests.support import assert_same

TABLE, PANDAS = ROWS.to_arrow(), ROWS.to_pandas()
TABLES = {
    "table": lambda: pa.concat_tables([TABLE[:3], TABLE[3:]]),
    "batch": lambda: TABLE.to_batches()[0],
    "reader": TABLE.to_reader,
    "dictionary": lambda: TABLE.set_column(2, "g", TABLE["g"].dictionary_encode()),
    "an unused union": lambda: TABLE.append_column(
        "x", pa.UnionArray.from_sparse(pa.array([0] * 8, pa.int8()), [pa.array(range(8))])
    ),
    "DuckDB": lambda: duckdb.from_arrow(TABLE),
    "pandas": lambda: PANDAS,
    "nullable": lambda: PANDAS.astype({"y": "boolean", "s": "Float32", "g": "string"}),
    "Arrow-backed": lambda: PANDAS.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda: PANDAS.astype(object),
    "categories": lambda: PANDAS.astype({"y": pd.CategoricalDtype([1, 0]), "g": "category"}),
    "index": lambda: PANDAS[::-1].set_index(["g", "y"]),
    "dict of lists": lambda: ROWS.to_dict(as_series=False) | {"unused": 1},
    "dict of arrays": lambda: {name: ROWS[name].to_numpy() for name in ROWS.columns},
    "dict of Series": lambda: {
        "y": PANDAS["y"].set_axis(range(8, 0, -1)),
        "s": ROWS["s"],
        "g": TABLE["g"],
    },
    "unused objects": lambda: PANDAS.assign(x=[1, "a", object(), None] * 2),
}


@pytest.mark.parametrize("table", TABLES)
def test_a_table_gives_a_data_frame(table):
    result = plm.evaluate(TABLES[table](), label="y", scores="s", by="g")
    assert isinstance(result, pl.DataFrame)
    assert_same(result.cast({"g": pl.String}), evaluate(ROWS, by="g"))


@pytest.mark.parametrize("table", [TABLE, PANDAS], ids=["Arrow", "pandas"])
def test_selectors_and_mistyped_names(table):
    assert_same(evaluate(table, scores=cs.float()), evaluate(ROWS))
    with pytest.raises(plm.InputError, match=r"no column 'ss'. Did you mean 's'"):
        evaluate(table, scores="ss")


@pytest.mark.parametrize(
    "column",
    [
        {"s": [0.1, 0.9, np.nan]},
        {"s": pd.array([1, 2, pd.NA], "Int64")},
        {"y": [0, 1, np.nan]},
        {"y": [False, True, None]},
        {"y": [False, True, np.nan]},
        {"y": pd.Categorical([0, 1, None])},
    ],
)
def test_pandas_missing_values(column):
    df = pd.DataFrame({"y": [0, 1, 0], "s": [1, 2, 3]} | column)
    with pytest.raises(plm.InputError, match=f"'{next(iter(column))}' has missing values"):
        evaluate(df)
    assert evaluate(df, missing="drop").select("roc_auc", "dropped").row(0) == (1, 1)


def test_pandas_keys_with_nan_bins_and_numbers_for_names():
    df = PANDAS.assign(g=["a", np.nan] * 4, bin=pd.cut(PANDAS["s"], [0, 0.3, 1]))
    assert evaluate(df, by="g")["g"].to_list() == ["a", None]
    assert evaluate(df, by="bin")["n"].to_list() == [3, 5]
    assert evaluate(PANDAS.rename(columns={"s": 0}), scores="0")["model"].item() == "0"


@pytest.mark.parametrize(
    ("key", "names"),
    [
        (
            pd.PeriodIndex(["2025-10", "2025-03", None, "2025-03"] * 2, freq="M"),
            ["2025-03", "2025-10", None],
        ),
        (pd.cut([100, 5] * 4, [0, 25, 90, 200]), ["(0, 25]", "(90, 200]"]),
        (pd.IntervalIndex.from_tuples([(10, 20), (5, 10)] * 4), ["(5, 10]", "(10, 20]"]),
        (pd.Categorical(["high", "low"] * 4, ["low", "high"], ordered=True), ["low", "high"]),
        (pd.Categorical([1, 2] * 4, [2, 1], ordered=True), ["2", "1"]),
        (pd.Categorical([10, 9] * 4, ordered=True), [9, 10]),
    ],
)
def test_pandas_keys_keep_their_names_and_order(key, names):
    for data in (PANDAS.assign(k=key), PANDAS.assign(k=key).set_index("k")):
        assert evaluate(data, by="k")["k"].to_list() == names


@pytest.mark.parametrize(
    "scores",
    [
        np.column_stack([1 - ROWS["s"], ROWS["s"]]),
        np.asfortranarray(np.column_stack([1 - ROWS["s"], ROWS["s"]])),
        [[1 - score, score] for score in ROWS["s"]],
        pd.DataFrame({"no": 1 - PANDAS["s"], "yes": PANDAS["s"]}),
        ROWS["s"].to_numpy()[:, None],
        [0, *ROWS["s"][1:]],
    ],
)
def test_scores_as_models_return_them(scores):
    assert_same(evaluate({"y": ROWS["y"], "s": scores}), evaluate(ROWS))


def test_a_masked_value_is_missing():
    scores = np.ma.masked_greater(ROWS["s"].to_numpy(), 0.8)
    assert evaluate({"y": ROWS["y"], "s": scores}, missing="drop")["dropped"].item() == 1


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (PANDAS.assign(s=[1, "a"] * 4), "Cannot convert the column 's'.*one plain type"),
        (pd.concat([PANDAS, PANDAS["s"]], axis=1), "two columns named 's'"),
        (TABLE.append_column("s", TABLE["s"]), "two columns named 's'"),
        (PANDAS["s"], "`data` is a Series"),
        (TABLE["s"], "`data` is a ChunkedArray"),
        ({"y": [0, 1], "s": [0.5]}, "differ in length: 'y' has 2 and 's' has 1"),
        ({"y": [0, 1], "s": 0.5}, "'s' is a float. Give an array"),
        ([ROWS, ROWS], "`data` is a list"),
        (None, "`data` is a NoneType"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_usable_table(data, message):
    with pytest.raises(plm.InputError, match=message):
        evaluate(data)
