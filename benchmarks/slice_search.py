"""Measure how often `weak_slices` is right on synthetic data: python -m benchmarks.slice_search"""

import argparse
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from statistics import NormalDist

import numpy as np
import polars as pl

import plmetrics as plm

CATEGORIES, NUMBERS = ["c0", "c1", "c2"], ["x0", "x1", "x2"]
# One twenty-fifth of the rows.
TWO_CATEGORIES = (pl.col("c0") == "a") & (pl.col("c1") == "b")
CATEGORY_AND_BIN = (pl.col("c0") == "a") & (pl.col("x0") >= 0.8)


@dataclass(frozen=True)
class Scenario:
    """Binormal scores with some `auc`, which is `weak_auc` on the `weak` rows.

    There are three features of five values and three uniform numbers.
    """

    positives: int = 1000
    prevalence: float = 0.1
    auc: float = 0.87
    weak: pl.Expr | None = None
    weak_auc: float = 0.65
    spread: float = 1.0  # Of the positives' scores, against the negatives'.
    rows_per_cluster: int = 1  # A cluster shares its label, its features and 60% of its variance.
    weighted: bool = False
    options: Mapping[str, object] = field(default_factory=dict)

    def draw(self, rng: np.random.Generator) -> pl.DataFrame:
        clusters = round(self.positives / self.prevalence / self.rows_per_cluster)
        values = pl.Series(list("abcde"))
        shared = pl.DataFrame(
            {
                "y": rng.random(clusters) < self.prevalence,
                "effect": rng.normal(size=clusters),
                **{name: values.gather(rng.integers(0, 5, clusters)) for name in CATEGORIES},
                **{name: rng.random(clusters) for name in NUMBERS},
            }
        ).with_row_index("cluster")
        rows = shared.gather(np.repeat(np.arange(clusters), self.rows_per_cluster))
        noise = 0.6**0.5 * rows["effect"] + 0.4**0.5 * rng.normal(size=rows.height)

        shift = pl.lit(self._shift(self.auc))
        if self.weak is not None:
            shift = pl.when(self.weak).then(self._shift(self.weak_auc)).otherwise(shift)
        deviate = pl.when("y").then(shift + self.spread * pl.lit(noise)).otherwise(noise)
        # With equal spread, this is the true chance of a positive.
        usual = self._shift(self.auc)
        logit = usual * (deviate - usual / 2) + np.log(self.prevalence / (1 - self.prevalence))
        return rows.with_columns(s=1 / (1 + (-logit).exp()), w=rng.lognormal(size=rows.height))

    def _shift(self, auc: float) -> float:
        return NormalDist().inv_cdf(auc) * (1 + self.spread**2) ** 0.5

    def search(self, rows: pl.DataFrame) -> pl.DataFrame:
        return plm.weak_slices(
            rows,
            "y",
            "s",
            features=CATEGORIES + NUMBERS,
            cluster="cluster" if self.rows_per_cluster > 1 else None,
            weight="w" if self.weighted else None,
            resamples=200,
            **self.options,
        )


def with_metric(metric: str, threshold: float | None = None, **keywords) -> Scenario:
    return Scenario(options={"metric": metric, "threshold": threshold}, **keywords)


RARE = {"auc": 0.75, "prevalence": 0.03}
NOTHING_WEAK = {
    "AUC 0.87": Scenario(),
    "AUC 0.65": Scenario(auc=0.65),
    "AUC 0.98": Scenario(auc=0.98),
    "AUC 0.95, positives twice as spread": Scenario(auc=0.95, spread=2),
    "AUC 0.87, 90% positive": Scenario(prevalence=0.9),
    "AUC 0.87, log-normal weights": Scenario(weighted=True),
    "AUC 0.87, clusters of 8 rows": Scenario(rows_per_cluster=8),
    "`average_precision`": with_metric("average_precision"),
    "`average_precision`, AUC 0.75, 3% positive": with_metric("average_precision", **RARE),
    "`mcc`, AUC 0.75, 3% positive": with_metric("mcc", 0.2, **RARE),
    "`recall` of 0.98": with_metric("recall", 0.015),
    "`recall` of 0.26": with_metric("recall", 0.52),
    "`precision`": with_metric("precision", 0.3),
    "`f1`": with_metric("f1", 0.3),
    "`log_loss`": with_metric("log_loss"),
    "`ece`": with_metric("ece"),
    "`recall_at_fpr:0.05`": with_metric("recall_at_fpr:0.05"),
}
PLANTED = Scenario(positives=5000, weak=TWO_CATEGORIES)
ONE_WEAK = {
    "Two categories, 200 positives": PLANTED,
    "A category and a bin, 200 positives": replace(PLANTED, weak=CATEGORY_AND_BIN),
    "Two categories, 80 positives": replace(PLANTED, positives=2000),
}


def false_findings(scenario: Scenario, samples: int, seed: int) -> float:
    """The share of data sets with any finding."""
    rng = np.random.default_rng(seed)
    return np.mean([not scenario.search(scenario.draw(rng)).is_empty() for _ in range(samples)])


def discoveries(scenario: Scenario, samples: int, seed: int) -> tuple[float, float]:
    """The share of data sets in which the weak slice comes first, and the share with others.

    A finding is that slice if the two share 80% of their rows, since bins follow the sample.
    """
    rng = np.random.default_rng(seed)
    first = others = 0
    for _ in range(samples):
        rows = scenario.draw(rng)
        conditions = scenario.search(rows)["condition"]
        others += len(conditions) > 1
        if len(conditions):
            found = pl.sql_expr(conditions[0])
            shared = (found & scenario.weak).sum() / (found | scenario.weak).sum()
            first += rows.select(shared).item() >= 0.8
    return first / samples, others / samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=100, help="the data sets for each row")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    def seed_of(name: str) -> int:
        return zlib.crc32(f"{arguments.seed} {name}".encode())

    print("| No slice is weak | Any finding |\n| --- | ---: |")
    for name, scenario in NOTHING_WEAK.items():
        share = false_findings(scenario, arguments.samples, seed_of(name))
        print(f"| {name} | {share:.1%} |", flush=True)
    print("\n| One slice is weak | It comes first | A second finding |\n| --- | ---: | ---: |")
    for name, scenario in ONE_WEAK.items():
        first, others = discoveries(scenario, arguments.samples, seed_of(name))
        print(f"| {name} | {first:.1%} | {others:.1%} |", flush=True)


if __name__ == "__main__":
    main()
