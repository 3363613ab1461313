"""Measure how often intervals hold the truth, on synthetic data: `python -m benchmarks.coverage`.

A part is a function that prints the tables of a `Study`. To add one, list it in `PARTS`.
"""

import argparse
import math
from dataclasses import replace
from statistics import NormalDist

from benchmarks.bands import lowest_coverage
from benchmarks.populations import Clusters, Population, binormal, skewed
from benchmarks.trials import Study

USUAL = Population(binormal(0.85), 0.2)
WEAK = Population(binormal(0.65), 0.02)
# The scores' logit is 1.5 x - 1.5. For a shift of 1.5, the true one is 1.5 x - 1.125 + logit(p).
CALIBRATED = Population(binormal(NormalDist().cdf(1.5 / 2**0.5)), 1 / (1 + math.exp(0.375)))
SKILLS = {
    "AUC 0.5": Population(binormal(0.5), 0.2),
    "AUC 0.65": Population(binormal(0.65), 0.2),
    "AUC 0.97": Population(binormal(0.97), 0.2),
    "Calibrated": CALIBRATED,
}
SHAPES = {
    "AUC 0.65, 10% positive": Population(binormal(0.65)),
    "AUC 0.85, 10% positive": Population(binormal(0.85)),
    "AUC 0.95, 10% positive": Population(binormal(0.95)),
    "AUC 0.75, 50% positive": Population(binormal(0.75), 0.5),
    "AUC 0.85, 2% positive": Population(binormal(0.85), 0.02),
    "positives twice as spread": Population(binormal(0.8, 2), 0.2),
    "positives half as spread": Population(binormal(0.8, 0.5), 0.2),
    "skewed positives": Population(skewed, 0.2),
    "about 8 distinct scores": Population(binormal(0.8), 0.2, step=1),
}
WEIGHTINGS = {
    "No weights": USUAL,
    "Down-sampled": replace(USUAL, prevalence=0.02, kept=0.1),
    "Log-normal": replace(USUAL, unequal=True),
}
CLUSTERED = {
    f"{labels}, {correlation}": replace(USUAL, clusters=Clusters(correlation, constant))
    for labels, constant in {"Constant": True, "Varying": False}.items()
    for correlation in (0, 0.3, 0.7)
}

AREAS = ["roc_auc", "average_precision"]
RATES = ["recall", "fpr", "precision", "npv", "accuracy"]
OTHER_FORMULAS = [
    "brier",
    "log_loss",
    "lift",
    "lr_positive",
    "lr_negative",
    "net_benefit",
    "observed_to_expected",
    "calibration_slope",
    "calibration_intercept",
]
FORMULAS = [*AREAS, *RATES, *OTHER_FORMULAS]
RESAMPLED = [
    "f1",
    "mcc",
    "cohen_kappa",
    "balanced_accuracy",
    "pr_auc",
    "average_precision_at_prevalence:0.01",
    "partial_roc_auc:0.1",
    "recall_at_fpr:0.1",
    "precision_at_recall:0.8",
    "recall_at_precision:0.5",
    "specificity_at_recall:0.9",
    "equal_error_rate",
    "best_f1",
    "ks",
    "precision_at_top:10%",
    "lift_at_top:10%",
    "ece",
]
AUDITED = ["recall", "fpr", "precision", *AREAS]


def areas(study: Study) -> None:
    """Both areas, on scores of many shapes."""
    study.table("The areas", SHAPES, (10, 20, 50, 200), lambda trial: trial.coverage(AREAS))


def formulas(study: Study) -> None:
    """The metrics that have a formula."""
    study.grid("By formula", WEIGHTINGS, (10, 20, 50), lambda trial: trial.coverage(FORMULAS))
    study.grid("By formula, in clusters", CLUSTERED, (10, 20), lambda t: t.coverage(FORMULAS))


def bootstrap(study: Study) -> None:
    """The metrics that have none."""
    study = replace(study, samples=study.samples // 2)
    study.grid("By bootstrap", WEIGHTINGS, (10, 20, 50), lambda trial: trial.coverage(RESAMPLED))
    study.grid("By bootstrap, by skill", SKILLS, (10, 20), lambda t: t.coverage(RESAMPLED))
    study = replace(study, samples=study.samples // 2)
    study.grid("By bootstrap, in clusters", CLUSTERED, (10, 20), lambda t: t.coverage(RESAMPLED))


def compare(study: Study) -> None:
    """Equally good models."""
    clustered = {f"Clusters: {name.lower()}": CLUSTERED[name] for name in [*CLUSTERED][2::3]}
    populations = WEIGHTINGS | clustered
    by_formula = populations | {"Weak and rare": WEAK}
    study.grid("False verdicts by formula", by_formula, (10, 20), lambda t: t.verdicts(FORMULAS))
    study = replace(study, samples=study.samples // 2)
    study.grid(
        "False verdicts by bootstrap", populations, (10, 20), lambda t: t.verdicts(RESAMPLED)
    )


def across(study: Study) -> None:
    """One model on two sets of rows from the same population."""
    title, metrics = "False verdicts across rows", [*FORMULAS, "ece"]
    study.grid(title, WEIGHTINGS, (10,), lambda trial: trial.verdicts_across(metrics))


def precision(study: Study) -> None:
    """The test of average precision: its power, and its errors on models of different shape."""
    populations = {"AUC 0.65 against 0.75, 2% positive": replace(WEAK, rival=binormal(0.75))}
    for auc, prevalence in ((0.7, 0.02), (0.85, 0.02), (0.8, 0.1)):
        for spread in (0.5, 2):
            name = f"AUC {auc}, {prevalence:.0%} positive, against an equal of spread {spread}"
            population = Population(binormal(auc), prevalence)
            populations[name] = population.with_rival_of_spread(spread, "average_precision")
    title = "Verdicts on average precision"
    study.table(
        title, populations, (20, 50), lambda t: t.verdicts(["average_precision"]), 5_000_000
    )


def fairness(study: Study) -> None:
    """A small group against a larger one."""
    groups = {
        "Equal spread": Population(binormal(0.75), 0.3),
        "Positives twice as spread": Population(binormal(0.8, 2), 0.3),
    }
    study.grid("Fairness", groups, (10, 20, 50), lambda trial: trial.audit(USUAL, AUDITED))


def bands(study: Study) -> None:
    """The bands of a curve, at the worst of three thresholds (true recall 20, 50 and 80%)."""
    study.grid("Bands", WEIGHTINGS, (10, 20, 50), lowest_coverage)
    study.grid("Bands, in clusters", CLUSTERED, (10, 20), lowest_coverage)


PARTS = {
    part.__name__: part
    for part in (areas, formulas, bootstrap, bands, fairness, compare, across, precision)
}


def main() -> None:
    """Run the parts that the command line asks for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="run only this part")
    parser.add_argument("--samples", type=int, default=2000, help="the most samples for a figure")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for part in arguments.only or PARTS:
        PARTS[part](Study(arguments.samples, arguments.seed))


if __name__ == "__main__":
    main()
