"""Arrow and pandas tables."""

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
    ids=lambda own: own if isinstance(own, str) else "",
)
def test_what_is_not_a_usable_table(data, message):
    with pytest.raises(plm.InputError, match=message):
        evaluate(data)
