"""How often the bands of a curve hold the truth: a part of `python -m benchmarks.coverage`."""

import polars as pl

import plmetrics as plm
from benchmarks.trials import Shares, Trial, covered

METRICS = ["recall", "fpr", "precision", "f1", "mcc", "net_benefit"]
# The true recall at the thresholds that are tried.
RECALLS = (0.2, 0.5, 0.8)


def lowest_coverage(trial: Trial) -> Shares:
    """For each metric, the share of the 95% bands that hold the truth, at its worst threshold."""
    population = trial.population
    curve = plm.curves(population.grid, "y", "a", weight="w", metrics=METRICS)
    truth = curve[curve["recall"].search_sorted(pl.Series(RECALLS))]
    keywords = {"weight": population.weight, "cluster": population.cluster, "metrics": METRICS}
    bands = pl.concat(
        plm.curves(rows, "y", "a", by="sample", thresholds=truth["threshold"], ci=0.95, **keywords)
        for rows in trial.batches()
    )
    shares = [
        covered(bands.filter(threshold=point["threshold"]), {name: point[name] for name in METRICS})
        for point in truth.iter_rows(named=True)
    ]
    return {name: min(at_threshold[name] for at_threshold in shares) for name in METRICS}
