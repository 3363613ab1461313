"""Trials of a verb on many samples of a population, and tables of their results.

The samples go through one call of the verb, as its segments.
"""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

import plmetrics as plm
from benchmarks.populations import Population

Shares = dict[str, float]

RESAMPLES = 100
_ROWS_PER_CALL = 2_000_000


@dataclass(frozen=True)
class Trial:
    """So many `samples` of a population, each with so many `positives` on average."""

    population: Population
    positives: int
    samples: int
    seed: int = 0

    def coverage(self, metrics: list[str], threshold: float = 0.5, **options: object) -> Shares:
        """The share of the 95% intervals that hold the truth, of those that are defined."""
        table = self.run(plm.evaluate, metrics=metrics, threshold=threshold, **options)
        return covered(table, self.population.truth(metrics, threshold))

    def verdicts(self, metrics: list[str], **options: object) -> Shares:
        """How often `compare` finds a significant difference between the model and its rival."""
        table = self.run(plm.compare, rival=True, metrics=metrics, adjust=None, **options)
        return _significant(table)

    def verdicts_across(self, metrics: list[str]) -> Shares:
        """How often `compare` tells a sample from another of ten times its size."""
        larger = replace(self, positives=10 * self.positives)
        rows = pl.concat(
            pl.concat(trial.batches()).with_columns(site=site)
            for site, trial in enumerate([larger, self])
        )
        options = {"weight": self.population.weight, "threshold": 0.5, "resamples": RESAMPLES}
        table = plm.compare(rows, "y", "a", by="sample", across="site", metrics=metrics, **options)
        return _significant(table)

    def audit(self, reference: Population, metrics: list[str]) -> Shares:
        """The coverage of `fairness`, against a reference group with five times the positives."""
        larger = replace(self, population=reference, positives=5 * self.positives, seed=-self.seed)
        rows = [
            pl.concat(trial.batches()).with_columns(group=pl.lit(name))
            for name, trial in {"audited": self, "reference": larger}.items()
        ]
        table = plm.fairness(
            pl.concat(rows),
            label="y",
            scores="a",
            by="sample",
            sensitive="group",
            reference={"group": "reference"},
            threshold=0.5,
            favorable="selected",
            metrics=[*metrics, "bpsn_auc", "bnsp_auc"],
            ci=0.95,
        )
        truth = _true_gaps(self.population, reference, metrics)
        return covered(table.filter(group="audited"), truth)

    def batches(self, *, rival: bool = False) -> Iterator[pl.DataFrame]:
        """The samples, as many at a time as one call takes."""
        rng = np.random.default_rng([self.seed % (1 << 64), self.positives])
        at_once = max(_ROWS_PER_CALL // self.population.rows(self.positives), 1)
        for first in range(0, self.samples, at_once):
            count = min(at_once, self.samples - first)
            rows = self.population.draw(rng, self.positives, count, rival=rival)
            yield rows.with_columns(pl.col("sample") + first)

    def run(
        self, verb: Callable[..., pl.DataFrame], *, rival: bool = False, **options: object
    ) -> pl.DataFrame:
        """The verb's table, with the key `sample`."""
        usual = {"label": "y", "scores": ["a", "b"] if rival else "a", "by": "sample"}
        usual |= {"weight": self.population.weight, "cluster": self.population.cluster}
        usual |= {"threshold": 0.5, "ci": 0.95, "resamples": RESAMPLES}
        return pl.concat(verb(rows, **usual | options) for rows in self.batches(rival=rival))


def _significant(tests: pl.DataFrame) -> Shares:
    is_significant = (pl.col("p_value") < 0.05).fill_null(value=False)
    return dict(tests.group_by("metric", maintain_order=True).agg(is_significant.mean()).rows())


def covered(table: pl.DataFrame, truth: Mapping[str, float]) -> Shares:
    """For some columns, the share of their defined intervals that hold a true value."""

    def holds(name: str) -> pl.Expr:
        # A ratio that nothing limits has no upper bound.
        upper = pl.col(f"{name}_upper").fill_null(np.inf)
        lower = pl.col(f"{name}_lower")
        return ((lower <= truth[name]) & (truth[name] <= upper)).filter(lower.is_not_null())

    return table.select(holds(name).mean().alias(name) for name in truth).row(0, named=True)


def _true_gaps(audited: Population, reference: Population, metrics: list[str]) -> Shares:
    ours, theirs = (group.truth([*metrics, "selection_rate"]) for group in (audited, reference))

    def roc_auc_across(positives: Population, negatives: Population) -> float:
        rows = pl.concat([positives.grid.filter(y=True), negatives.grid.filter(y=False)])
        return float(rows.select(plm.roc_auc("y", "a", weight="w")).item())

    return {
        **{f"{name}_difference": ours[name] - theirs[name] for name in metrics},
        **{f"{name}_ratio": ours[name] / theirs[name] for name in metrics},
        "impact_ratio": ours["selection_rate"] / theirs["selection_rate"],
        "bpsn_auc": roc_auc_across(reference, audited),
        "bnsp_auc": roc_auc_across(audited, reference),
    }


@dataclass(frozen=True)
class Study:
    """Prints tables of percentages, from at most so many `samples` for each."""

    samples: int
    seed: int

    def _measure(
        self,
        name: str,
        population: Population,
        positives: int,
        measure: Callable[[Trial], Shares],
        most_rows: int,
    ) -> Shares:
        """Run one trial, unless `most_rows` would leave it under a quarter of its samples."""
        samples = min(self.samples, most_rows // population.rows(positives))
        if 4 * samples < self.samples:
            return {}
        seed = zlib.crc32(f"{self.seed} {name}".encode())
        return measure(Trial(population, positives, samples, seed))

    def table(
        self,
        title: str,
        populations: Mapping[str, Population],
        sizes: Sequence[int],
        measure: Callable[[Trial], Shares],
        most_rows: int = 4_000_000,
    ) -> None:
        """Print a row for each measure and population, and a column for each of the `sizes`."""
        rows: dict[str, list[list[str]]] = {}
        for name, population in populations.items():
            trials = [self._measure(title + name, population, n, measure, most_rows) for n in sizes]
            for metric in trials[0]:
                figures = (_percentage(shares.get(metric)) for shares in trials)
                rows.setdefault(metric, []).append([f"`{metric}`", name, *figures])
        lines = [line for of_metric in rows.values() for line in of_metric]
        _print_table(title, ["Measure", "Data"], [*map(str, sizes)], lines)

    def grid(
        self,
        title: str,
        populations: Mapping[str, Population],
        sizes: Sequence[int],
        measure: Callable[[Trial], Shares],
        most_rows: int = 4_000_000,
    ) -> None:
        """Print a row for each measure, and a column for each population with all its `sizes`."""
        columns = [
            [self._measure(title + name, population, n, measure, most_rows) for n in sizes]
            for name, population in populations.items()
        ]
        lines = [
            [f"`{metric}`"]
            + [" / ".join(_percentage(t[metric]) for t in trials if t) for trials in columns]
            for metric in columns[0][0]
        ]
        sized = f"{title}, at {' / '.join(map(str, sizes))} positives"
        _print_table(sized, ["Measure"], list(populations), lines)


def _percentage(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}"


def _print_table(title: str, names: list[str], figures: list[str], lines: list[list[str]]) -> None:
    rule = ["---"] * len(names) + ["---:"] * len(figures)
    rows = (f"| {' | '.join(line)} |" for line in [names + figures, rule, *lines])
    print(f"\n### {title}\n", *rows, sep="\n", flush=True)
