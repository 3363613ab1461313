"""The direction of scores, the threshold rule, pairs of scores and predicted labels."""

from decimal import Decimal
from functools import partial
from math import inf

import numpy as np
import polars as pl
import pytest

import plmetrics as plm
from tests.inputs.test_columns import NEIGHBOURS
from tests.support import assert_same, scored, small_parts
from tests.tables.test_classes import spark

DF = scored(200, digits=2)
evaluate = partial(plm.evaluate, label="y", scores="s")
EXTREMES = {
    pl.Int8: [-128, 127],
    pl.Int32: [-(2**31), 2**31 - 1],
    pl.Int64: [-(2**63), 2**63 - 1],
    pl.UInt32: [0, 2**32 - 1],
    pl.UInt64: [0, 2**64 - 1],
    pl.Int128: [-(2**127), 2**127 - 1],
    pl.UInt128: [0, 2**128 - 1],
}


@pytest.mark.parametrize(("dtype", "values"), [*NEIGHBOURS.items(), *EXTREMES.items()], ids=str)
@pytest.mark.parametrize("memory", [2, 100])
def test_lower_scores_rank_exactly_in_every_dtype(dtype, values, memory):
    low, high = values
    rows = pl.DataFrame({"y": [0, 1, 0], "s": pl.Series([low, low, high], dtype=dtype)})
    with small_parts(memory):
        table = evaluate(rows, lower_is_positive=True, metrics=["roc_auc", "tp"], threshold=low)
    assert table["roc_auc", "tp"].row(0) == (3 / 4, 1)


@pytest.mark.parametrize("dtype", [*NEIGHBOURS][1:], ids=str)
@pytest.mark.parametrize("lower", [False, True])
def test_one_threshold_rule(dtype, lower):
    values = (
        [0.1, 0.3, 0.7, 2, 3, 100] if dtype.is_float() or dtype.is_decimal() else [0, 2, 3, 100]
    )
    rows = pl.DataFrame({"y": 1, "s": pl.Series([Decimal(str(x)) for x in values]).cast(dtype)})
    thresholds = [-inf, -1, 0.1, 0.3, 0.7, 2.5, 3, 1000, 10**40, inf][:: 1 if lower else -1]
    right = [sum(x <= t if lower else x >= t for x in values) for t in thresholds]
    options = {"label": "y", "scores": "s", "lower_is_positive": lower}
    assert plm.curves(rows, thresholds=thresholds, **options)["tp"].to_list() == right
    assert [
        plm.evaluate(rows, threshold=t, metrics="tp", **options)["tp"][0] for t in thresholds
    ] == right
    table = pl.DataFrame({"threshold": map(float, thresholds)}).with_row_index("k")
    crossed = rows.join(table.select("k"), how="cross")
    assert plm.evaluate(crossed, by="k", threshold=table, **options)["tp"].to_list() == right


VERBS = {
    "evaluate": partial(plm.evaluate, metrics=["roc_auc", "f1", "brier", "net_benefit"], ci=0.9),
    "compare": partial(plm.compare, metrics=["roc_auc", "recall"]),
    "fairness": partial(plm.fairness, sensitive="sex", threshold=0.5, metrics=["fpr", "bpsn_auc"]),
    "calibration": partial(plm.calibration, strategy="quantile"),
    "curves": plm.curves,
    "operating_point": partial(plm.operating_point, maximize="f1"),
    "gains": plm.gains,
}


@pytest.mark.parametrize("verb", VERBS.values(), ids=VERBS)
def test_a_reversed_model_gives_the_same_table(verb):
    # Eighths survive `1 - score` exactly.
    rows = DF.with_columns((pl.col("a", "b") * 8).round() / 8)
    table = verb(rows.with_columns(b=1 - pl.col("b")), "y", ["a", "b"], lower_is_positive="b")
    if "threshold" in table:
        threshold = pl.col("threshold")
        table = table.with_columns(
            threshold=pl.when(model="b").then(1 - threshold).otherwise(threshold)
        )
    assert_same(table, verb(rows, "y", ["a", "b"]))


def test_in_long_format_each_model_has_its_direction():
    rows = DF.with_columns((pl.col("a", "b") * 800).cast(pl.UInt64))
    long = rows.unpivot(["a", "b"], index="y", variable_name="model", value_name="s")
    for verb in (partial(plm.evaluate, threshold={"a": 300, "b": 450.5}), plm.curves):
        right = verb(rows, "y", ["a", "b"], lower_is_positive=["b"])
        with small_parts(150):
            assert_same(verb(long, "y", "s", by="model", lower_is_positive=["b"]), right)
    for data, scores, by in ((rows, ["a", "b"], None), (long, "s", "model")):
        with pytest.raises(plm.InputError, match="no model for `lower_is_positive` called 'B'"):
            plm.evaluate(data, "y", scores, by=by, lower_is_positive="B")


@pytest.mark.parametrize("kind", ["Array", "List", "Spark"])
def test_of_two_scores_that_of_the_positive_class_is_used(kind):
    chance = DF["a"].to_numpy().round(1).clip(0.2, 0.7) * 2 - 0.4
    matrix = np.stack([1 - chance, chance], axis=1).round(1)
    pairs = {"Array": pl.Series(matrix), "List": pl.Series(matrix.tolist()), "Spark": spark(matrix)}
    rows, metrics = DF.with_columns(s=pairs[kind]), ["roc_auc", "brier", "recall"]
    for pos_label in (None, 0):
        plain = DF.with_columns(s=matrix[:, 1 if pos_label is None else 0])
        options = {"metrics": metrics, "pos_label": pos_label}
        assert_same(evaluate(rows, **options), evaluate(plain, **options))
    with pytest.raises(plm.InputError, match=r"two scores in a row, and the labels are 1, 2"):
        evaluate(rows, label=pl.col("y") + 1, pos_label=1)


def test_a_list_of_another_length_is_refused():
    rows = pl.DataFrame({"y": [0, 1], "s": [[0.5, 0.5], [0.1, 0.2, 0.7]]})
    with pytest.raises(plm.InputError, match=r"'s' has a row with 3 scores.*`classes`"):
        evaluate(rows)


@pytest.mark.parametrize("dtype", [pl.Boolean, pl.Int64, pl.Float64], ids=str)
@pytest.mark.parametrize("pos_label", [0, False, "0"])
def test_predicted_labels_are_not_guessed_at(dtype, pos_label):
    rows = pl.DataFrame({"y": [0, 0, 0, 1], "s": [0, 0, 1, 1]}).cast({"s": dtype})
    with pytest.raises(plm.InputError, match=r"'s' has only 0 and 1.*lower_is_positive=True"):
        evaluate(rows, pos_label=pos_label)
    for are_labels, f1 in ((True, 0.8), (False, 0.4)):
        table = evaluate(rows, pos_label=pos_label, lower_is_positive=are_labels, metrics="f1")
        assert table["f1"].item() == f1


def test_predicted_labels_are_judged_on_all_rows_of_a_model():
    rows = pl.DataFrame({"y": [0, 1] * 10, "s": [0.0, 1.0] * 9 + [0.0, 0.5]})
    with small_parts(4):
        assert evaluate(rows, pos_label=0)["roc_auc"].item() == 0
        with pytest.raises(plm.InputError, match="only 0 and 1"):
            evaluate(rows[:-1], pos_label=0)
        with pytest.raises(plm.InputError, match="only 0 and 1"):
            evaluate(rows.with_columns(model=pl.int_range(20) // 10), by="model", pos_label=0)
