"""Synthetic populations whose true metrics are known, and samples drawn from them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np
import polars as pl
from numpy.typing import NDArray

import plmetrics as plm

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Signal = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Clusters:
    """Clusters of uneven size, whose rows' noise has a `correlation`.

    Their labels are `constant`, or else vary about a prevalence that differs between clusters.
    """

    correlation: float
    constant: bool
    mean_size: int = 6

    def draw(self, rng: np.random.Generator, count: int, positive: float) -> tuple[NDArray, Bools]:
        """The cluster and the label of each row, of which a share is `positive`."""
        # A size is 1 plus a negative binomial count: 1 to 13 rows for 19 clusters in 20.
        sizes = 1 + rng.negative_binomial(3, 3 / (2 + self.mean_size), count)
        cluster = np.repeat(np.arange(count), sizes)
        if self.constant:
            return cluster, (rng.random(count) < positive)[cluster]
        prevalence = rng.beta(4 * positive, 4 * (1 - positive), count)
        return cluster, rng.random(len(cluster)) < prevalence[cluster]

    def share_with_a_positive(self, positive: float) -> float:
        """The share of the clusters that hold a positive row."""
        count = 20_000
        cluster, label = self.draw(np.random.default_rng(0), count, positive)
        return len(np.unique(cluster[label])) / count

    def noise(self, rng: np.random.Generator, cluster: NDArray) -> Floats:
        """A standard normal deviate for each row."""
        shared, separate = rng.normal(size=cluster[-1] + 1)[cluster], rng.normal(size=len(cluster))
        return self.correlation**0.5 * shared + (1 - self.correlation) ** 0.5 * separate


@dataclass(frozen=True)
class Population:
    """Negatives score a standard normal deviate, and positives a `signal` of one.

    Scores are then rounded to multiples of `step`, and squeezed into (0, 1). A sample keeps the
    share `kept` of the negatives, and with `unequal` its rows have log-normal weights. A second
    model has the `rival` signal, which by default is the same.
    """

    signal: Signal
    prevalence: float = 0.1
    step: float = 0.0
    kept: float = 1.0
    unequal: bool = False
    clusters: Clusters | None = None
    rival: Signal | None = None

    @property
    def weight(self) -> str | None:
        """The weight column of the samples, if they need one."""
        return "w" if self.unequal or self.kept < 1 else None

    @property
    def cluster(self) -> str | None:
        """The cluster column of the samples, if they have one."""
        return None if self.clusters is None else "cluster"

    def _score(self, signal: Signal, label: Bools, deviate: Floats) -> Floats:
        raw = deviate.copy()
        raw[label] = signal(deviate[label])
        if self.step:
            raw = np.round(raw / self.step) * self.step
        return 1 / (1 + np.exp(1.5 * (1 - raw)))

    @cached_property
    def grid(self) -> pl.DataFrame:
        """The population itself, as a fine grid of weighted rows."""
        deviate = np.tile(np.linspace(-7, 7, 40_001), 2)
        label = np.arange(len(deviate)) < len(deviate) // 2
        weight = np.exp(-(deviate**2) / 2) * np.where(label, self.prevalence, 1 - self.prevalence)
        score = self._score(self.signal, label, deviate)
        return pl.DataFrame({"y": label, "a": score, "w": weight})

    def truth(self, metrics: list[str], threshold: float = 0.5) -> dict[str, float]:
        """The population's values."""
        table = plm.evaluate(self.grid, "y", "a", weight="w", metrics=metrics, threshold=threshold)
        return table.select(metrics).row(0, named=True)

    def with_rival_of_spread(self, spread: float, metric: str) -> "Population":
        """Add a rival that is as good by one metric, but whose positives have another spread."""
        wanted, low, high = self.truth([metric])[metric], 0.01, 0.9999
        for _ in range(16):
            auc = (low + high) / 2
            found = replace(self, signal=binormal(auc, spread)).truth([metric])[metric]
            low, high = (auc, high) if found < wanted else (low, auc)
        return replace(self, rival=binormal(auc, spread))

    @property
    def _sampled_prevalence(self) -> float:
        return 1 / (1 + self.kept * (1 / self.prevalence - 1))

    def _units(self, positives: int) -> int:
        """The rows, or clusters, of a sample in which so many hold a positive on average."""
        share = self._sampled_prevalence
        if self.clusters is not None:
            share = self.clusters.share_with_a_positive(share)
        return round(positives / share)

    def rows(self, positives: int) -> int:
        """The mean size of a sample with so many positive rows, or clusters."""
        return self._units(positives) * (1 if self.clusters is None else self.clusters.mean_size)

    def draw(
        self, rng: np.random.Generator, positives: int, samples: int, *, rival: bool = False
    ) -> pl.DataFrame:
        """Samples scored by `a`, and perhaps by a `rival`, `b`, with a correlation of 0.6."""
        units = self._units(positives)
        if self.clusters is None:
            unit = np.arange(units * samples)
            label = rng.random(len(unit)) < self._sampled_prevalence
        else:
            unit, label = self.clusters.draw(rng, units * samples, self._sampled_prevalence)

        def noise() -> Floats:
            if self.clusters is None:
                return rng.normal(size=len(unit))
            return self.clusters.noise(rng, unit)

        deviate = noise()
        columns = {
            "sample": unit // units,
            "y": label,
            "a": self._score(self.signal, label, deviate),
        }
        if rival:
            signal = self.rival or self.signal
            columns["b"] = self._score(signal, label, 0.6 * deviate + 0.8 * noise())
        if self.weight:
            unequal = rng.lognormal(0, 0.6, len(label)) if self.unequal else 1.0
            columns["w"] = unequal * np.where(label, 1, 1 / self.kept)
        if self.cluster:
            columns["cluster"] = unit
        return pl.DataFrame(columns)


def binormal(auc: float, spread: float = 1.0) -> Signal:
    """Normal scores with that ROC area, and `spread` times the negatives' deviation."""
    shift = NormalDist().inv_cdf(auc) * (1 + spread**2) ** 0.5
    return lambda deviate: shift + spread * deviate


def skewed(deviate: Floats) -> Floats:
    """Most positives stand out a little, and a few by far."""
    return 1.5 * np.exp(0.7 * deviate) - 0.5
