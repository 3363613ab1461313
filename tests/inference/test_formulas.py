"""Standard errors and intervals in closed form, against independent calculations."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score

import plmetrics as plm
from tests import oracles
from tests.support import scored

Z = stats.norm.ppf(0.975)


def figures(df, metric, ci=0.95, **options):
    table = plm.evaluate(df, label="y", scores="a", metrics=metric, ci=ci, **options)
    return [table[metric + end].item() for end in ("", "_se", "_lower", "_upper")]


@pytest.mark.parametrize("digits", [None, 1, 0])
def test_the_standard_error_of_roc_auc_is_delongs(digits):
    df = scored(digits=digits)
    table = plm.evaluate(df, label="y", scores="a", by="g", metrics=["roc_auc", "gini"], ci=0.95)
    for row in table.iter_rows(named=True):
        y, a = df.filter(g=row["g"]).select("y", "a")
        assert row["roc_auc_se"] ** 2 == pytest.approx(oracles.delong(y, a).item())
        assert row["gini_se"] == pytest.approx(2 * row["roc_auc_se"])
        assert row["gini_lower"] == pytest.approx(2 * row["roc_auc_lower"] - 1)


@pytest.mark.parametrize(
    ("scores", "variance"), [([6, 5, 3, 4, 2, 1], 2 / 81), ([6, 3, 2, 5, 4, 1], 8 / 81)]
)
def test_delongs_variance_of_six_rows(scores, variance):
    df = pl.DataFrame({"y": [1, 1, 1, 0, 0, 0], "a": scores})
    assert figures(df, "roc_auc")[1] ** 2 == pytest.approx(variance)


def test_one_positive_has_an_area_but_no_interval():
    df = pl.DataFrame({"y": [1, 0, 0], "a": [5, 2, 8]})
    assert figures(df, "roc_auc") == [0.5, None, None, None]


def test_reversing_the_scores_mirrors_the_interval():
    df = scored(80)
    _, _, lower, upper = figures(df, "roc_auc")
    mirrored = figures(df.with_columns(-pl.col("a")), "roc_auc")
    assert mirrored[2:] == pytest.approx([1 - upper, 1 - lower])


@pytest.mark.parametrize("digits", [None, 1])
@pytest.mark.parametrize("metric", ["roc_auc", "average_precision"])
def test_a_weighted_standard_error_follows_from_numerical_derivatives(metric, digits):
    df = scored(40, digits=digits).with_columns(w=pl.col("w") * (10 - 9 * pl.col("y")))
    y, a, w = (df[name].to_numpy() for name in "yaw")

    def value(weights):
        if metric == "roc_auc":
            return oracles.reference(metric, y, a, weights)
        return average_precision_score(y, a, sample_weight=weights)

    effects = np.array([value(w + step) - value(w - step) for step in np.diag(w * 1e-5)]) / 2e-5
    variance = 0
    for members in (y == 0, y == 1):
        rows = w[members].sum() ** 2 / (w[members] ** 2).sum()
        variance += (effects[members] ** 2).sum() * rows / (rows - 1)
    assert figures(df, metric, weight="w")[1] ** 2 == pytest.approx(variance, rel=1e-6)


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision"])
def test_a_large_sample_has_the_usual_interval(metric):
    value, se, lower, upper = figures(scored(100_000), metric)
    assert [value - lower, upper - value] == pytest.approx([Z * se] * 2, rel=0.03)


RATES = {
    "accuracy": ("tp tn", "fp fn"),
    "precision": ("tp", "fp"),
    "recall": ("tp", "fn"),
    "specificity": ("tn", "fp"),
    "fpr": ("fp", "tn"),
    "fnr": ("fn", "tp"),
    "npv": ("tn", "fn"),
    "selection_rate": ("tp fp", "fn tn"),
    "jaccard": ("tp", "fp fn"),
    "tp": ("tp", "fp fn tn"),
}


@pytest.mark.parametrize("level", [0.8, 0.99])
@pytest.mark.parametrize("metric", RATES)
def test_rates_have_wilsons_interval(metric, level):
    df = scored(50)
    counts = oracles.cells(df["y"], df["a"], [1] * 50, 0.5)
    cells = dict(zip(["tp", "fp", "fn", "tn"], counts, strict=True))
    hits, misses = (int(sum(cells[name] for name in side.split())) for side in RATES[metric])
    rows, scale = hits + misses, 50 if metric == "tp" else 1
    bounds = stats.binomtest(hits, rows).proportion_ci(level, "wilson")
    expected = [hits / rows, (hits * misses / rows**3) ** 0.5, *bounds]
    assert figures(df, metric, level) == pytest.approx([scale * figure for figure in expected])


@pytest.mark.parametrize("metric", ["recall", "fpr", "roc_auc"])
def test_weighting_a_whole_class_adds_no_certainty(metric):
    df = scored(90).with_columns(w=50 - 49 * pl.col("y"))
    assert figures(df, metric, weight="w") == pytest.approx(figures(df, metric))


def test_an_unseen_false_positive_weighs_as_much_as_the_other_negatives():
    df = pl.DataFrame({"y": [1] * 20 + [0] * 20}).with_columns(a="y", w=100 - 99 * pl.col("y"))
    share = stats.binomtest(20, 20).proportion_ci(method="wilson").low
    expected = share / (share + 100 * (1 - share))
    assert figures(df, "precision", weight="w")[2:] == pytest.approx([expected, 1])


@pytest.mark.parametrize("metric", ["brier", "log_loss"])
def test_a_mean_loss_has_the_standard_error_of_a_mean(metric):
    df = scored(70)
    miss = np.abs(df["y"].to_numpy() - df["a"].to_numpy())
    losses = miss**2 if metric == "brier" else -np.log1p(-miss)
    mean, se = losses.mean(), stats.sem(losses)
    factor = np.exp(stats.t.ppf(0.975, df["y"].sum() - 1) * se / mean)
    assert figures(df, metric) == pytest.approx([mean, se, mean / factor, mean * factor], 1e-5)


@pytest.mark.parametrize("metric", ["roc_auc", "recall", "brier", "lr_positive", "f1"])
def test_walds_interval_is_the_value_plus_or_minus_z_standard_errors(metric):
    value, se, lower, upper = figures(scored(200), metric, ci_method="wald")
    assert [lower, upper] == pytest.approx([value - Z * se, value + Z * se])
    assert se == figures(scored(200), metric)[1]


def test_walds_interval_stays_in_range_and_its_test_is_normal():
    df = pl.DataFrame({"y": [1, 1, 1, 0, 0, 0], "a": [6, 5, 3, 4, 2, 1], "b": [6, 3, 2, 5, 4, 1]})
    assert figures(df, "roc_auc", ci_method="wald")[2:] == pytest.approx(
        [8 / 9 - Z * 2**0.5 / 9, 1]
    )
    test = plm.compare(df, "y", ["b", "a"], ci_method="wald").row(0, named=True)
    assert test["p_value"] == pytest.approx(2 * stats.norm.sf(test["difference"] / test["se"]))


def test_a_likelihood_ratio_has_the_standard_error_of_the_log_method():
    df = scored(20_000)
    tp, fp, fn, tn = oracles.cells(df["y"], df["a"], [1] * df.height, 0.5)
    log_se = (1 / tp - 1 / (tp + fn) + 1 / fp - 1 / (fp + tn)) ** 0.5
    value, se, lower, upper = figures(df, "lr_positive")
    assert se == pytest.approx(value * log_se, rel=1e-4)
    assert [lower, upper] == pytest.approx(value * np.exp([-Z * log_se, Z * log_se]), rel=2e-4)


def test_a_ratio_of_zero_still_has_an_upper_bound():
    df = pl.DataFrame({"y": [1] * 10 + [0] * 10, "a": [0.1] * 15 + [0.9] * 5})
    value, _, lower, upper = figures(df, "lr_positive")
    assert (value, lower) == (0, 0)
    # Recall may be 0.28, and the false positive rate is about a half.
    assert 0.55 < upper < 0.75
