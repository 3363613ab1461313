"""Measure how often bands hold the truth, on synthetic data: `python -m benchmarks.bands`.

Each figure is the lowest coverage at three thresholds, where the true recall is 20, 50 and 80%.
"""

import argparse
from dataclasses import replace

import polars as pl

import plmetrics as plm
from benchmarks.populations import Clusters, Population, binormal
from benchmarks.trials import Shares, Trial, covered

USUAL = Population(binormal(0.85), prevalence=0.2)
POPULATIONS = {
    "independent rows": USUAL,
    "down-sampled": replace(USUAL, prevalence=0.02, kept=0.1),
    "log-normal weights": replace(USUAL, unequal=True),
    **{
        f"clusters, {labels} labels, correlation {correlation}": replace(
            USUAL, clusters=Clusters(correlation, constant=labels == "constant")
        )
        for labels in ("constant", "varying")
        for correlation in (0, 0.3, 0.7)
    },
}
METRICS = ["recall", "fpr", "precision", "f1", "mcc", "net_benefit"]
RECALLS = (0.2, 0.5, 0.8)
POSITIVES = (10, 20, 50)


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


def main() -> None:
    """Print a Markdown table of percentages."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print(f"| Data | Positives | {' | '.join(f'`{name}`' for name in METRICS)} |")
    print("| --- | ---: |" + " ---: |" * len(METRICS))
    for name, population in POPULATIONS.items():
        for positives in POSITIVES:
            shares = lowest_coverage(
                Trial(population, positives, arguments.samples, arguments.seed)
            )
            cells = " | ".join(f"{100 * share:.1f}" for share in shares.values())
            print(f"| {name} | {positives} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
