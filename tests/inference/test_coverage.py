"""A small seeded run of the simulation in `benchmarks.coverage`."""

from dataclasses import replace

import pytest

from benchmarks.coverage import (
    AREAS,
    CALIBRATED,
    CLUSTERED,
    FORMULAS,
    RATES,
    USUAL,
    WEAK,
    WEIGHTINGS,
)
from benchmarks.populations import Population, binormal, skewed
from benchmarks.trials import Study, Trial


def outside(shares, least, most):
    return {name: share for name, share in shares.items() if not least <= share <= most}


def test_a_population_has_the_area_it_is_given():
    assert USUAL.truth(["roc_auc"])["roc_auc"] == pytest.approx(0.85, abs=1e-4)


@pytest.mark.parametrize(
    "population",
    [
        Population(binormal(0.65)),
        Population(binormal(0.95)),
        Population(binormal(0.8, 2), 0.3),
        Population(skewed, 0.3),
    ],
    ids=["weak", "strong", "unequal spread", "skewed"],
)
def test_the_areas_are_covered_on_few_positives(population):
    assert not outside(Trial(population, 20, 2000).coverage(AREAS), 0.925, 0.98)


@pytest.mark.parametrize("weights", WEIGHTINGS)
def test_every_formula_holds_with_weights(weights):
    assert not outside(Trial(WEIGHTINGS[weights], 30, 1000).coverage(FORMULAS), 0.92, 0.98)


@pytest.mark.parametrize("clusters", ["Constant, 0", "Constant, 0.7", "Varying, 0.7"])
def test_areas_and_rates_are_covered_in_clusters(clusters):
    shares = Trial(CLUSTERED[clusters], 20, 1000).coverage([*AREAS, *RATES])
    # 93 to 98%, give or take the standard error of so few samples.
    assert not outside(shares, 0.925, 0.985)


def test_rows_taken_as_independent_are_not():
    shares = Trial(CLUSTERED["Constant, 0.7"], 20, 200).coverage(AREAS, cluster=None)
    assert not outside(shares, 0.4, 0.75)


@pytest.mark.parametrize("weights", ["No weights", "Down-sampled"])
def test_the_bootstrap_covers_smooth_metrics_and_maxima(weights):
    metrics = ["f1", "pr_auc", "best_f1", "ks", "ece"]
    shares = Trial(WEIGHTINGS[weights], 10, 500).coverage(metrics, resamples=80)
    assert not outside(shares, 0.9, 1)


@pytest.mark.parametrize(
    "population",
    [USUAL, WEIGHTINGS["Down-sampled"], CLUSTERED["Constant, 0.7"]],
    ids=["plain", "down-sampled", "clustered"],
)
def test_equally_good_models_are_seldom_told_apart(population):
    shares = Trial(population, 20, 1000).verdicts([*AREAS, "recall", "brier"])
    assert not outside(shares, 0.01, 0.065)


def test_a_real_gain_in_average_precision_is_found_on_rare_positives():
    trial = Trial(replace(WEAK, rival=binormal(0.75)), 50, 400)
    assert trial.verdicts(["average_precision"])["average_precision"] > 0.42


@pytest.mark.parametrize("metric", ["average_precision", "pr_auc"])
def test_equal_precision_areas_of_different_shape_are_seldom_told_apart(metric):
    population = replace(WEAK, signal=binormal(0.7)).with_rival_of_spread(2, metric)
    assert not outside(Trial(population, 50, 250).verdicts([metric], resamples=32), 0, 0.055)


def test_a_small_sample_without_large_losses_is_seldom_called_better():
    assert not outside(Trial(USUAL, 10, 1000).verdicts_across(["log_loss"]), 0.02, 0.055)


def test_a_small_group_is_covered_in_an_audit():
    trial = Trial(Population(binormal(0.8, 2), 0.3), 15, 1000, 1)
    assert not outside(trial.audit(USUAL, ["recall", "fpr", "roc_auc"]), 0.92, 0.98)


def test_tables_have_a_figure_for_each_measure_population_and_size(capsys):
    def measure(trial):
        return {"m": trial.positives / 100}

    Study(8, 0).table("T", {"x": USUAL}, (10, 20), measure)
    assert capsys.readouterr().out.endswith("| `m` | x | 10.0 | 20.0 |\n")
    Study(8, 0).grid("T", {"x": USUAL}, (10, 20), measure)
    assert capsys.readouterr().out.endswith("| `m` | 10.0 / 20.0 |\n")


def test_a_calibrated_model_is_not_found_miscalibrated():
    shares = Trial(CALIBRATED, 50, 200).coverage(["ece", "ece:1000"], resamples=50)
    assert not outside(shares, 0.95, 1)


def test_empty_cells_do_not_narrow_the_intervals_of_a_model_with_no_skill():
    metrics = ["mcc", "balanced_accuracy", "partial_roc_auc:0.1", "ks"]
    shares = Trial(Population(binormal(0.5), 0.2), 10, 300).coverage(metrics, resamples=50)
    assert not outside(shares, 0.93, 1)


def test_a_strict_threshold_that_no_negative_reaches_is_covered():
    trial = Trial(WEIGHTINGS["Down-sampled"], 15, 300)
    shares = trial.coverage(["net_benefit", "mcc", "f1"], threshold=0.87, resamples=50)
    assert not outside(shares, 0.92, 1)
