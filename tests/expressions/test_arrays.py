"""Metrics of plain arrays."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import cross_val_score

import plmetrics as plm
from tests.oracles import reference
from tests.support import METRICS, RANKING, assert_same, scored, small_frames

Y, S = [1, 0, 1, 1, 0, 0, 1, 0], [0.9, 0.8, 0.7, 0.4, 0.4, 0.3, 0.2, 0.1]
AUC = 21 / 32
PAIRS = np.column_stack([1 - np.array(S), S])

CONTAINERS = {
    "list": list,
    "tuple": tuple,
    "numpy": np.array,
    "objects": lambda values: np.array(values, object),
    "half": lambda values: np.array(values, np.float16),
    "big-endian": lambda values: np.array(values, ">f8"),
    "strided": lambda values: np.repeat(values, 2)[::2],
    "one column": lambda values: np.array(values)[:, None],
    "polars": pl.Series,
    "pandas": lambda values: pd.Series(values, index=np.random.default_rng(0).permutation(8)),
    "nullable": lambda values: pd.Series(values).convert_dtypes(),
    "arrow": pa.array,
}


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_any_array_gives_a_python_number(container):
    label, score = container(Y), container(S)
    # A weight, and a threshold metric, take the engine's way where ranking alone has a shortcut.
    for value in (plm.roc_auc(label, S), plm.roc_auc(label, score, weight=container([2] * 8))):
        assert (type(value), value) == (float, AUC)
    assert plm.roc_auc(pd.Series(Y), score) == AUC
    assert (type(found := plm.tp(label, score)), found) == (int, 2)


@settings(max_examples=8)
@given(small_frames())
def test_every_metric_equals_the_table(df):
    y, s, k = (df[name].to_numpy() for name in "ysk")
    for names, weight, column in ((RANKING, None, None), (METRICS, k, "k")):
        row = plm.evaluate(df, "y", "s", metrics=names, weight=column).row(0, named=True)
        expected = {name: math.nan if row[name] is None else row[name] for name in names}
        assert plm.summary(y, s, names, weight=weight) == pytest.approx(expected, nan_ok=True)


def test_the_arrays_are_left_as_they_were():
    score = np.array(S)
    plm.roc_auc(np.ones(8), score)
    assert score.tolist() == S


def test_undefined_is_nan():
    for label, score in (([], []), (np.empty(0), np.empty(0)), ([1, 1], [0.2, 0.3])):
        assert math.isnan(plm.roc_auc(label, score))
    assert math.isnan(plm.summary([0, 0], [0.1, 0.2], "precision")["precision"])


@pytest.mark.parametrize("native", [False, True])
def test_a_dict_and_a_frame(native):
    assert plm.confusion_matrix(Y, S, native=native) == {"tp": 2, "fp": 1, "fn": 2, "tn": 3}
    for lower in (False, True):
        expected = plm.curves(
            pl.DataFrame({"y": Y, "s": S}), "y", "s", lower_is_positive=lower
        ).drop("model")
        assert_same(plm.curve(Y, S, lower_is_positive=lower, native=native), expected)


@pytest.mark.parametrize("pairs", [PAIRS, PAIRS.tolist(), list(PAIRS), pd.DataFrame(PAIRS)])
def test_predict_proba_gives_the_positive_class(pairs):
    assert plm.roc_auc(Y, pairs) == plm.roc_auc(Y, pairs, pos_label=0) == AUC
    assert plm.brier(Y, pairs) == pytest.approx(reference("brier", Y, S))


def test_named_labels_and_missing_values():
    names = ["yes" if label else "no" for label in Y]
    for label in (names, np.array(names), pd.Series(names), pd.Categorical(names)):
        assert plm.roc_auc(label, S, pos_label="yes") == AUC
    assert plm.roc_auc([1, 0, 1.0], [1, 0.5, 0]) == 0.5
    holed = [
        ([*Y, None], [*S, 1]),
        ([*Y, 0], np.array([*S, np.nan])),
        (pd.Series([*Y, None], dtype="boolean"), [*S, 1]),
        ([*Y, 0], np.ma.masked_greater([*S, 1], 0.95)),
        ([*Y, 0], np.ma.masked_greater([*S, 1], 0.95)[:, None]),
    ]
    for label, score in holed:
        assert plm.roc_auc(label, score, missing="drop") == AUC
        with pytest.raises(plm.InputError, match="missing values"):
            plm.roc_auc(label, score)


@pytest.mark.parametrize(
    ("label", "score", "message"),
    [
        (Y, S[1:], "`score` has 7, `label` has 8"),
        (np.array(Y) * 2 - 1, np.array(S), "has the values -1, 1"),
        (Y, list(map(str, S)), "has dtype String"),
        (Y, [*S[1:], "0.5"], "Cannot convert"),
        (Y, np.ones((8, 3)), "classes"),
        (np.ones((8, 2)), S, "Use plain values"),
        (Y, np.ones((8, 2, 2)), "has dtype Array"),
        (1, 0.5, "Give an array"),
        (set(Y), S, "is a set"),
    ],
)
def test_bad_arrays_are_refused(label, score, message):
    with pytest.raises(plm.InputError, match=message):
        plm.roc_auc(label, score)


def test_predicted_labels_with_the_label_0_need_a_direction():
    predicted = [1, 1, 1, 0, 0, 0, 0, 0]
    with pytest.raises(plm.InputError, match="has only 0 and 1"):
        plm.f1(Y, predicted, pos_label=0)
    assert plm.f1(Y, predicted, pos_label=0, lower_is_positive=True) == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("name", "scorer"),
    [
        ("roc_auc", make_scorer(plm.roc_auc, response_method="decision_function")),
        ("average_precision", make_scorer(plm.average_precision, response_method="predict_proba")),
        ("f1", make_scorer(plm.f1)),
        (
            "neg_log_loss",
            make_scorer(plm.log_loss, response_method="predict_proba", greater_is_better=False),
        ),
    ],
)
def test_a_scorer_equals_scikit_learns(name, scorer):
    df = scored(200)
    data = LogisticRegression(), df["a", "b"].to_numpy(), df["y"].to_numpy()
    np.testing.assert_allclose(
        cross_val_score(*data, scoring=scorer, cv=2), cross_val_score(*data, scoring=name, cv=2)
    )


@pytest.mark.parametrize("keyword", ["classes", "average", "ci"])
def test_a_keyword_of_the_tables_points_to_evaluate(keyword):
    with pytest.raises(plm.InputError, match=f"no keyword '{keyword}'. Use plm.evaluate"):
        plm.roc_auc([0, 1, 2], np.eye(3), **{keyword: True})


@pytest.mark.skipif(np.dtype(np.longdouble).itemsize == 8, reason="It is float64 here.")
def test_long_floats_are_not_rounded():
    with pytest.raises(plm.InputError, match="float64 could round"):
        plm.roc_auc([0, 1], np.array([0.2, 0.4], np.longdouble))


def test_a_list_is_not_rounded_to_its_first_value():
    assert plm.roc_auc([0, 1], [np.float32(0.5), 0.5 + 1e-12]) == 1
