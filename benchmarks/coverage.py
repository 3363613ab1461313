"""Measure how often intervals hold the truth, on synthetic data: `python -m benchmarks.coverage`.

Many samples go through one call of a verb, as its segments.
"""

import argparse
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

import plmetrics as plm
from benchmarks.populations import Population, binormal, skewed

Shares = dict[str, float]

USUAL = Population(binormal(0.85))
EQUAL_SPREAD = {
    "AUC 0.65, 10% positive": Population(binormal(0.65)),
    "AUC 0.85, 10% positive": USUAL,
    "AUC 0.95, 10% positive": Population(binormal(0.95)),
    "AUC 0.75, 50% positive": Population(binormal(0.75), 0.5),
    "AUC 0.85, 2% positive": Population(binormal(0.85), 0.02),
}
OTHERS = {
    "positives twice as spread": Population(binormal(0.8, 2), 0.2),
    "positives half as spread": Population(binormal(0.8, 0.5), 0.2),
    "skewed positives": Population(skewed, 0.2),
    "about 8 distinct scores": Population(binormal(0.8), 0.2, step=1),
    "2% positive, 1 in 10 negatives kept": Population(binormal(0.85), 0.02, kept=0.1),
    "log-normal weights": Population(binormal(0.8), 0.2, unequal=True),
}
WEIGHTINGS = {
    "none": replace(USUAL, prevalence=0.2),
    "down-sampled": replace(USUAL, prevalence=0.02, kept=0.1),
    "log-normal": replace(USUAL, prevalence=0.2, unequal=True),
}
AREAS = ["roc_auc", "average_precision"]
FORMULAS = ["recall", "fpr", "precision", "accuracy", "brier", "log_loss"]
RESAMPLED = ["f1", "mcc", "pr_auc", "recall_at_fpr:0.1", "best_f1", "ks", "ece"]
AUDITED = ["recall", "fpr", "precision", "roc_auc", "average_precision"]
RESAMPLES = 200
# The rows of one call, and the most that a cell of a table may simulate.
_BATCH_ROWS, _CELL_ROWS = 2_000_000, 20_000_000


@dataclass(frozen=True)
class Trial:
    """So many `samples` of a population, each with so many `positives` on average."""

    population: Population
    positives: int
    samples: int
    seed: int = 0

    def coverage(self, metrics: list[str]) -> Shares:
        """The share of the 95% intervals that hold the truth, of those that are defined."""
        table = self._run(plm.evaluate, metrics=metrics)
        return _covered(table, self.population.truth(metrics))

    def rejections(self, metrics: list[str]) -> Shares:
        """How often `compare` finds a difference between two equally good models."""
        table = self._run(plm.compare, rival=True, metrics=metrics, adjust=None)
        decided = table.group_by("metric").agg((pl.col("verdict") != "inconclusive").mean())
        return {name: dict(decided.rows())[name] for name in metrics}

    def audit(self, reference: Population) -> Shares:
        """The coverage of `fairness`, against a reference group with five times the positives."""
        other = replace(self, population=reference, positives=5 * self.positives, seed=-self.seed)
        rows = [
            pl.concat(trial._batches()).with_columns(group=pl.lit(name))
            for name, trial in {"own": self, "other": other}.items()
        ]
        table = plm.fairness(
            pl.concat(rows),
            label="y",
            scores="a",
            by="sample",
            sensitive="group",
            reference={"group": "other"},
            threshold=0.5,
            favorable="selected",
            metrics=[*AUDITED, "bpsn_auc", "bnsp_auc"],
            ci=0.95,
        )
        return _covered(table.filter(group="own"), _gaps(self.population, reference))

    def _batches(self, *, rival: bool = False) -> Iterator[pl.DataFrame]:
        rng = np.random.default_rng([self.seed % (1 << 64), self.positives])
        at_once = max(_BATCH_ROWS // self.population.rows(self.positives), 1)
        for first in range(0, self.samples, at_once):
            count = min(at_once, self.samples - first)
            rows = self.population.draw(rng, self.positives, count, rival=rival)
            yield rows.with_columns(pl.col("sample") + first)

    def _run(
        self, verb: Callable[..., pl.DataFrame], *, rival: bool = False, **options: object
    ) -> pl.DataFrame:
        options |= {"label": "y", "scores": ["a", "b"] if rival else "a", "by": "sample"}
        options |= {"weight": self.population.weight, "ci": 0.95, "resamples": RESAMPLES}
        return pl.concat(verb(rows, **options) for rows in self._batches(rival=rival))


def _covered(table: pl.DataFrame, truth: Mapping[str, float]) -> Shares:
    def holds(name: str) -> pl.Expr:
        # A ratio that nothing limits has no upper bound.
        upper = pl.col(f"{name}_upper").fill_null(np.inf)
        lower = pl.col(f"{name}_lower")
        return ((lower <= truth[name]) & (truth[name] <= upper)).filter(lower.is_not_null())

    return table.select(holds(name).mean().alias(name) for name in truth).row(0, named=True)


def _gaps(own: Population, other: Population) -> Shares:
    ours, theirs = (each.truth([*AUDITED, "selection_rate"]) for each in (own, other))

    def crossed(positives: Population, negatives: Population) -> float:
        rows = pl.concat([positives.whole.filter(y=True), negatives.whole.filter(y=False)])
        return float(rows.select(plm.roc_auc("y", "a", weight="w")).item())

    return {
        **{f"{name}_difference": ours[name] - theirs[name] for name in AUDITED},
        **{f"{name}_ratio": ours[name] / theirs[name] for name in AUDITED[:3]},
        "impact_ratio": ours["selection_rate"] / theirs["selection_rate"],
        "bpsn_auc": crossed(other, own),
        "bnsp_auc": crossed(own, other),
    }


@dataclass(frozen=True)
class Study:
    """Prints tables with a column for each number of positives."""

    samples: int
    seed: int

    def table(
        self,
        title: str,
        populations: Mapping[str, Population],
        sizes: Sequence[int],
        measure: Callable[[Trial], Shares],
        cell_rows: int = _CELL_ROWS,
    ) -> None:
        """Print percentages, with a row for each measure and population."""
        found: dict[str, list[str]] = {}
        for name, population in populations.items():
            seed = zlib.crc32(f"{self.seed} {title} {name}".encode())
            counts = [min(self.samples, cell_rows // population.rows(size)) for size in sizes]
            cells = [
                measure(Trial(population, size, count, seed)) if 4 * count >= self.samples else {}
                for size, count in zip(sizes, counts, strict=True)
            ]
            for metric in cells[0]:
                texts = (f"{100 * cell[metric]:.1f}" if cell else "" for cell in cells)
                found.setdefault(metric, []).append(
                    f"| `{metric}` | {name} | {' | '.join(texts)} |"
                )
        print(f"\n### {title}\n\n| Measure | Data | {' | '.join(map(str, sizes))} |")
        print("| --- | --- |" + " ---: |" * len(sizes))
        print(*(line for lines in found.values() for line in lines), sep="\n", flush=True)

    def areas(self) -> None:
        """ROC AUC and average precision."""
        populations, sizes = EQUAL_SPREAD | OTHERS, (10, 20, 50, 200, 1000)
        self.table("Coverage of the areas", populations, sizes, lambda own: own.coverage(AREAS))

    def rates(self) -> None:
        """The other metrics that have a formula."""
        title = "Coverage of rates and mean losses, by weighting"
        self.table(title, WEIGHTINGS, (10, 50, 200), lambda own: own.coverage(FORMULAS))

    def bootstrap(self) -> None:
        """Some metrics that have none."""
        title, populations = (
            "Coverage of the bootstrap, by weighting",
            dict([*WEIGHTINGS.items()][:2]),
        )
        self.table(
            title, populations, (10, 50, 200), lambda own: own.coverage(RESAMPLED), 1_500_000
        )

    def compare(self) -> None:
        """Equally good models."""
        metrics = [*AREAS, "recall", "precision", "brier", "log_loss"]
        populations = {"AUC 0.65, 2% positive": Population(binormal(0.65), 0.02)}
        populations |= {f"AUC 0.85, weights: {name}": own for name, own in WEIGHTINGS.items()}
        self.table(
            "False verdicts, by formula",
            populations,
            (10, 20, 50, 200),
            lambda own: own.rejections(metrics),
            4_000_000,
        )
        self.table(
            "False verdicts, by bootstrap",
            dict([*populations.items()][1:3]),
            (10, 20, 50, 200),
            lambda own: own.rejections(["f1", "mcc", "ks", "recall_at_fpr:0.1"]),
            1_500_000,
        )

    def fairness(self) -> None:
        """A small group against a larger one."""
        groups = {
            "equal spread": Population(binormal(0.75), 0.3),
            "positives twice as spread": Population(binormal(0.8, 2), 0.3),
        }
        reference = WEIGHTINGS["none"]
        title = "Coverage of fairness measures"
        self.table(title, groups, (5, 10, 30, 100), lambda own: own.audit(reference), 700_000)


def main() -> None:
    """Run the parts that the command line asks for."""
    parts = ["areas", "rates", "bootstrap", "compare", "fairness"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append", help="run only this part")
    parser.add_argument("--samples", type=int, default=4000, help="the most samples for a cell")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for part in arguments.only or parts:
        getattr(Study(arguments.samples, arguments.seed), part)()


if __name__ == "__main__":
    main()
