"""A lazy result computes only what the query around it uses."""

from unittest import mock

import polars as pl
import pytest

import plmetrics as plm
from plmetrics.counts import measure
from tests.support import assert_same, scored

ROWS = scored()
G, MODEL = pl.col("g"), pl.col("model")


@pytest.mark.parametrize(
    "options",
    [
        {"by": "g"},
        {"by": ["sex", "g"], "ci": 0.9, "metrics": ["roc_auc", "ks"], "resamples": 10},
        {"slices": [[], "g", ["g", "sex"]]},
        {"by": G.str.slice(1).name.keep(), "threshold": {"a": 0.3, "b": 0.6}},
        {"by": "g", "weight": pl.col("w").rank(), "lower_is_positive": "b"},
    ],
)
@pytest.mark.parametrize(
    "condition",
    [
        G == "south",
        G.is_null() | (G == "orth"),
        (G > "f") & (MODEL == "b") & (pl.col("roc_auc") < 0.9),
        (G == "east") | (MODEL == "a"),
        MODEL == "nobody",
        G.max() == G,
    ],
    ids=str,
)
def test_a_filter_gives_the_rows_of_the_whole_table(options, condition):
    table = plm.evaluate(ROWS.lazy(), "y", ["a", "b"], **options)
    assert_same(table.filter(condition), table.collect().filter(condition))


def test_a_key_may_have_the_name_of_an_internal_column():
    table = plm.curves(ROWS.lazy(), "y", "a", by=[G.alias("label"), pl.col("k").alias("key0")])
    condition = (pl.col("label") == "west") & (pl.col("key0") > 1)
    assert_same(table.filter(condition), table.collect().filter(condition))


def test_a_filter_on_a_key_skips_partitions(tmp_path):
    ROWS.write_parquet(tmp_path, partition_by="g")
    (north,) = tmp_path.glob("g=north/*")
    # The footer stays whole, and the rows do not.
    north.write_bytes(b"PAR1" + bytes(2000) + north.read_bytes()[2004:])
    table = plm.evaluate(tmp_path, "y", "a", by="g")
    assert_same(table.filter(g="east"), plm.evaluate(ROWS.filter(g="east"), "y", "a", by="g"))
    with pytest.raises(plm.InputError, match="north"):
        table.collect()


def test_other_models_and_slices_are_not_read():
    broken = ROWS.with_columns(a=None, k=pl.when(g="west").then(1)).lazy()
    table = plm.evaluate(broken, "y", ["a", "b"], slices=["sex", "g"], weight="k")
    kept = table.filter(model="b", slice="g", g="west").select("roc_auc")
    assert_same(kept, plm.evaluate(ROWS.filter(g="west"), "y", "b").select("roc_auc"))


def test_a_metric_that_is_not_selected_is_not_computed():
    table = plm.evaluate(ROWS.lazy(), "y", "a", by="g", metrics=["roc_auc", "f1"], ci=0.9)
    expected = table.collect().select("g", "n", "f1_lower")
    with mock.patch.object(measure, "rank", None):
        assert_same(table.select("g", "n", "f1_lower"), expected)


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_a_query_that_uses_no_column_has_every_row(engine):
    table = plm.evaluate(ROWS.lazy(), "y", ["a", "b"], by="g")
    assert table.with_row_index().select("index").collect(engine=engine).height == 8
    assert table.select(pl.len()).collect(engine=engine).item() == 8


def test_a_limit_counts_rows_before_a_later_filter():
    table = plm.evaluate(ROWS.lazy(), "y", "a", by="g")
    assert table.head(2).filter(g="south").collect().is_empty()


def test_rows_that_depend_on_each_other_are_all_computed():
    table = plm.compare(ROWS.lazy(), "y", ["a", "b", "c"], by="g")
    assert_same(table.filter(g="east", model="c"), table.collect().filter(g="east", model="c"))
