from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

import plmetrics as plm
from tests.support import scored

OF_SCORES = {
    "roc_auc": sk.roc_auc_score,
    "partial_roc_auc:0.2": partial(sk.roc_auc_score, max_fpr=0.2),
    "average_precision": sk.average_precision_score,
    "brier": sk.brier_score_loss,
    "log_loss": sk.log_loss,
}
OF_SELECTION = {
    "accuracy": sk.accuracy_score,
    "balanced_accuracy": sk.balanced_accuracy_score,
    "precision": sk.precision_score,
    "recall": sk.recall_score,
    "specificity": partial(sk.recall_score, pos_label=0),
    "npv": partial(sk.precision_score, pos_label=0),
    "f1": sk.f1_score,
    "f_beta:0.5": partial(sk.fbeta_score, beta=0.5),
    "mcc": sk.matthews_corrcoef,
    "cohen_kappa": sk.cohen_kappa_score,
    "jaccard": sk.jaccard_score,
    "informedness": partial(sk.balanced_accuracy_score, adjusted=True),
    "lr_positive": lambda *args, **keywords: sk.class_likelihood_ratios(*args, **keywords)[0],
    "lr_negative": lambda *args, **keywords: sk.class_likelihood_ratios(*args, **keywords)[1],
}


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(("rows", "digits"), [(3000, None), (3000, 1), (150_000, 2)])
def test_metrics(weight, rows, digits):
    df = scored(rows, digits=digits)
    names = [*OF_SCORES, *OF_SELECTION]
    table = plm.evaluate(
        df, label="y", scores="a", by="sex", weight=weight, metrics=names, threshold=0.4
    )
    for row in table.iter_rows(named=True):
        group = df.filter(sex=row["sex"])
        y, s, w = group["y"].to_numpy(), group["a"].to_numpy(), weight and group["w"].to_numpy()
        for name, function in (OF_SCORES | OF_SELECTION).items():
            expected = function(y, s if name in OF_SCORES else s >= 0.4, sample_weight=w)
            assert row[name] == pytest.approx(expected, abs=1e-10), name


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(("rows", "digits"), [(500, None), (500, 1), (300_000, 2)])
def test_curve(weight, rows, digits):
    df = scored(rows, digits=digits)
    curve = plm.curves(df, label="y", scores="a", weight=weight)
    expected = sk.roc_curve(
        df["y"], df["a"], sample_weight=weight and df["w"], drop_intermediate=False
    )
    np.testing.assert_allclose(
        curve.select("fpr", "recall", "threshold").to_numpy().T, expected, atol=1e-10
    )


@pytest.mark.parametrize("digits", [None, 1])
@pytest.mark.parametrize("k", [1, 10, 150, 1000])
def test_ndcg(digits, k):
    df = scored(300, digits=digits)
    y, s = df["y"].to_numpy(), df["c"].to_numpy()
    assert plm.ndcg(y, s, k) == pytest.approx(sk.ndcg_score([y], [s], k=k), abs=1e-12)


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
def test_calibration(strategy):
    df = scored(2000)
    table = plm.calibration(df, label="y", scores="a", bins=8, strategy=strategy)
    expected = calibration_curve(df["y"], df["a"], n_bins=8, strategy=strategy)
    np.testing.assert_allclose(table.select("prevalence", "mean_score").to_numpy().T, expected)
    assert table["n"].sum() == df.height
    assert table.select(
        pl.col("prevalence").is_between("prevalence_lower", "prevalence_upper").all()
    ).item()
