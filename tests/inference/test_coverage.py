"""A small seeded run of the simulation in `benchmarks.coverage`."""

import pytest

from benchmarks.coverage import AREAS, FORMULAS, USUAL, WEIGHTINGS, Study, Trial
from benchmarks.populations import Population, binormal, skewed


def outside(shares, least, most):
    return {name: share for name, share in shares.items() if not least <= share <= most}


def test_a_population_has_the_area_it_is_given():
    assert USUAL.truth(["roc_auc"])["roc_auc"] == pytest.approx(0.85, abs=1e-4)


@pytest.mark.parametrize("auc", [0.65, 0.85, 0.95])
@pytest.mark.parametrize("positives", [10, 25])
def test_the_areas_are_covered_on_few_positives(auc, positives):
    shares = Trial(Population(binormal(auc)), positives, 2000).coverage(AREAS)
    assert not outside(shares, 0.93, 0.98)


@pytest.mark.parametrize(
    "population",
    [Population(binormal(0.8, 2), 0.3), Population(skewed, 0.3), WEIGHTINGS["down-sampled"]],
    ids=["unequal spread", "skewed", "down-sampled"],
)
def test_the_areas_are_covered_closely_on_many(population):
    assert not outside(Trial(population, 200, 1500).coverage(AREAS), 0.935, 0.965)


@pytest.mark.parametrize("weights", WEIGHTINGS)
def test_every_formula_holds_with_weights(weights):
    shares = Trial(WEIGHTINGS[weights], 40, 1500).coverage([*AREAS, *FORMULAS])
    assert not outside(shares, 0.92, 0.98)


def test_the_bootstrap_covers_smooth_metrics_and_maxima():
    shares = Trial(WEIGHTINGS["none"], 30, 600).coverage(
        ["f1", "balanced_accuracy", "best_f1", "ks"]
    )
    assert not outside(shares, 0.9, 0.98)


@pytest.mark.parametrize("weights", WEIGHTINGS)
def test_equally_good_models_are_seldom_told_apart(weights):
    metrics = [*AREAS, "recall", "brier", "f1"]
    assert not outside(Trial(WEIGHTINGS[weights], 30, 1500).rejections(metrics), 0.005, 0.065)


def test_a_small_group_is_covered_in_an_audit():
    shares = Trial(Population(binormal(0.8, 1.5), 0.3), 15, 1000, 1).audit(WEIGHTINGS["none"])
    assert not outside(shares, 0.92, 0.98)


def test_a_table_has_a_row_for_each_measure_and_population(capsys):
    Study(8, 0).table("T", {"x": USUAL}, (10, 20), lambda own: {"m": own.positives / 100})
    assert capsys.readouterr().out.endswith("| `m` | x | 10.0 | 20.0 |\n")
