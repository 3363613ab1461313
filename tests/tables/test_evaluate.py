"""The shape of result tables, slices, thresholds and calibration."""

from functools import partial
from itertools import repeat

import numpy as np
import polars as pl
import pytest
from sklearn.calibration import calibration_curve

import plmetrics as plm
from tests.support import assert_same, scored, small_parts

DF = scored()
evaluate = partial(plm.evaluate, label="y", scores=["b", "a"])


def test_columns_and_rows_come_in_the_stated_order():
    table = evaluate(DF, by="sex", slices=["k", []], threshold=0.4)
    assert table.columns == [
        "slice",
        "sex",
        "k",
        "model",
        "n",
        "positives",
        "prevalence",
        "roc_auc",
        "average_precision",
        "tp",
        "fp",
        "fn",
        "tn",
        "accuracy",
        "precision",
        "recall",
        "f1",
    ]
    sliced = [("k", sex, k, model) for sex in "FM" for k in range(4) for model in "ba"]
    overall = [("overall", sex, None, model) for sex in "FM" for model in "ba"]
    assert table["slice", "sex", "k", "model"].rows() == sliced + overall
    assert table.schema["tp"] == table.schema["n"] == pl.Int64


def test_a_slice_equals_a_call_of_its_own():
    table = evaluate(DF, slices=[[], "g", ["sex", "g"]], weight="w").filter(slice="sex,g")
    alone = evaluate(DF, by=["g", "sex"], weight="w")
    assert_same(table.drop("slice"), alone)


def test_long_format_equals_wide_with_a_threshold_for_each_model():
    long = DF.unpivot(["b", "a"], index=["y", "g"], variable_name="model")
    options = {"label": "y", "threshold": {"a": 0.2, "b": 0.7}}
    wide = plm.evaluate(DF, scores=["a", "b"], by="g", **options)
    assert_same(plm.evaluate(long, scores="value", by=["model", "g"], **options), wide)
    assert_same(wide.filter(model="b"), evaluate(DF, scores="b", by="g", threshold=0.7))
    with pytest.raises(plm.InputError, match="no entry for the model 'b'"):
        evaluate(DF, threshold={"a": 0.2})


def test_a_lazy_result_can_be_filtered_joined_and_sunk(tmp_path):
    names = pl.DataFrame({"g": ["east", "west"], "code": [1, 2]})

    def query(table):
        return (
            table.lazy()
            .filter(model="a")
            .join(names.lazy(), "g")
            .select("code", "roc_auc")
            .sort("code")
        )

    query(evaluate(DF.lazy(), by="g")).sink_parquet(tmp_path / "out.parquet")
    assert_same(pl.read_parquet(tmp_path / "out.parquet"), query(evaluate(DF, by="g")))
    assert_same(evaluate(DF.lazy(), by="g").head(3), evaluate(DF, by="g").head(3))


def test_a_key_may_not_take_the_name_of_a_result_column():
    with pytest.raises(plm.InputError, match="The key 'n' has the name of a result column"):
        evaluate(DF, by=pl.col("g").alias("n"))


def test_threshold_and_probability_metrics_do_not_sort(monkeypatch):
    monkeypatch.setattr("plmetrics.counts.steps.order_rows", None)
    assert evaluate(DF, by="g", metrics=["mcc", "brier", "ece"]).height == 8


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
def test_calibration_is_scikit_learns(strategy):
    table = plm.calibration(DF, label="y", scores="a", bins=6, strategy=strategy)
    expected = calibration_curve(DF["y"], DF["a"], n_bins=6, strategy=strategy)
    np.testing.assert_allclose(table["prevalence", "mean_score"].to_numpy().T, expected)
    assert table["n"].sum() == DF.height
    assert (
        table["prevalence"].is_between(table["prevalence_lower"], table["prevalence_upper"]).all()
    )


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
def test_calibration_by_segment_with_weights_as_repeats(strategy):
    df = scored(digits=1).filter(pl.col("k") > 0)
    repeated = df.gather(np.repeat(np.arange(df.height), df["k"]))
    verb = partial(plm.calibration, label="y", scores=["a", "b"], bins=4, strategy=strategy)
    table = verb(df, by="g", weight="k", weight_kind="frequency")
    assert_same(table.drop("n"), verb(repeated, by="g").drop("n"))
    assert_same(table.filter(g="east").drop("g", "n"), verb(repeated.filter(g="east")).drop("n"))


def test_a_bin_holds_its_lower_edge_and_the_last_holds_one():
    df = pl.DataFrame({"y": 1, "s": [edge / 10 for edge in range(11)]})
    table = plm.calibration(df, label="y", scores="s")
    assert table["bin", "n"].rows() == [(index, 1 + (index == 9)) for index in range(10)]
    with pytest.raises(plm.InputError, match=r"outside \[0, 1\]"):
        plm.calibration(df.with_columns(pl.col("s") * 2), label="y", scores="s")


@pytest.mark.parametrize("memory", [150, 10_000])
def test_frequency_weights_count_the_cases_that_rows_stand_for(memory):
    rows = DF.with_columns(a=pl.when(pl.col("id") % 7 > 0).then("a"))
    repeated = rows.gather(np.repeat(np.arange(rows.height), rows["k"]))
    options = {"by": "g", "missing": "drop", "metrics": ["roc_auc", "recall"]}
    with small_parts(memory):
        table = evaluate(rows, weight="k", weight_kind="frequency", **options)
    assert_same(table, evaluate(repeated, **options))


@pytest.mark.parametrize("column", ["y", "a", "w"])
@pytest.mark.parametrize("lower", [False, True])
def test_one_chunk_with_a_missing_value_agrees_with_the_others(column, lower):
    rows = DF.with_columns(pl.when(pl.col("id") != 590).then(column))
    options = {"by": "g", "weight": "w", "threshold": 0.5, "lower_is_positive": lower}
    right = evaluate(rows, missing="drop", **options)
    with small_parts(100):
        assert_same(evaluate(rows, missing="drop", **options), right)


@pytest.mark.parametrize("keyword", ["slices", "by", "scores"])
def test_an_endless_list_is_refused(keyword):
    with pytest.raises(plm.InputError, match=f"`{keyword}` has more than"):
        evaluate(DF, **{keyword: repeat("a")})


def test_each_slice_is_null_in_the_keys_of_the_others():
    keys = [(pl.col("id") % size).alias(f"mod{size}") for size in range(2, 7)]
    table = evaluate(DF, scores="a", slices=keys)
    for size in range(2, 7):
        assert table[f"mod{size}"].drop_nulls().to_list() == list(range(size))
        assert table.drop_nulls(f"mod{size}")["slice"].unique().item() == f"mod{size}"


VERBS = ["evaluate", "curves", "operating_point", "calibration", "gains", "compare", "fairness"]


@pytest.mark.parametrize("verb", [*VERBS, "monitor", "weak_slices"])
@pytest.mark.parametrize(("typed", "meant"), [("score", "scores"), ("sample_weight", "weight")])
def test_a_near_miss_of_a_keyword_gets_the_right_name(verb, typed, meant):
    with pytest.raises(TypeError, match=f"no keyword '{typed}'. Did you mean '{meant}'"):
        getattr(plm, verb)(DF, "y", **{typed: "a"})


def test_a_verb_that_needs_a_label_says_so():
    with pytest.raises(plm.InputError, match="`label` is missing"):
        evaluate(DF, label=None)


@pytest.mark.parametrize("memory", [150, 10_000])
def test_clusters_are_counted_with_no_intervals_too(memory):
    with small_parts(memory):
        table = evaluate(DF, cluster=pl.col("id") // 4)
    assert table["clusters"].to_list() == [150, 150]
    assert_same(table.drop("clusters"), evaluate(DF))
