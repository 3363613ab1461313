"""Synthetic populations whose true metrics are known, and samples drawn from them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
import polars as pl
from numpy.typing import NDArray

import plmetrics as plm

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Population:
    """Negatives score a standard normal deviate, and positives a `signal` of one.

    Scores are then rounded to multiples of `step`, and squeezed into (0, 1). A sample keeps the
    share `kept` of the negatives, and with `unequal` its rows have log-normal weights.
    """

    signal: Callable[[Floats], Floats]
    prevalence: float = 0.1
    step: float = 0.0
    kept: float = 1.0
    unequal: bool = False

    @property
    def weight(self) -> str | None:
        """The weight column of the samples, if they need one."""
        return "w" if self.unequal or self.kept < 1 else None

    def _score(self, label: NDArray[np.bool_], deviate: Floats) -> Floats:
        raw = deviate.copy()
        raw[label] = self.signal(deviate[label])
        if self.step:
            raw = np.round(raw / self.step) * self.step
        score: Floats = 1 / (1 + np.exp(1.5 * (1 - raw)))
        return score

    @cached_property
    def whole(self) -> pl.DataFrame:
        """The population itself, as a fine grid of weighted rows."""
        deviate = np.tile(np.linspace(-7, 7, 40_001), 2)
        label = np.arange(len(deviate)) < len(deviate) // 2
        weight = np.exp(-(deviate**2) / 2) * np.where(label, self.prevalence, 1 - self.prevalence)
        return pl.DataFrame({"y": label, "a": self._score(label, deviate), "w": weight})

    def truth(self, metrics: list[str]) -> dict[str, float]:
        """The population's own values."""
        table = plm.evaluate(self.whole, label="y", scores="a", weight="w", metrics=metrics)
        return table.select(metrics).row(0, named=True)

    def rows(self, positives: int) -> int:
        """The size of a sample that has so many positives on average."""
        return round(positives * (1 + self.kept * (1 / self.prevalence - 1)))

    def draw(
        self, rng: np.random.Generator, positives: int, samples: int, *, rival: bool = False
    ) -> pl.DataFrame:
        """Samples of independent rows, scored by `a` and perhaps an equally good `rival`, `b`."""
        size = self.rows(positives)
        label = rng.random(size * samples) < positives / size
        deviate = rng.normal(size=len(label))
        columns = {"y": label, "a": self._score(label, deviate)}
        if rival:
            columns["b"] = self._score(label, 0.6 * deviate + 0.8 * rng.normal(size=len(label)))
        if self.weight:
            own = rng.lognormal(0, 0.6, len(label)) if self.unequal else 1.0
            columns["w"] = own * np.where(label, 1, 1 / self.kept)
        return pl.DataFrame({"sample": np.repeat(np.arange(samples), size), **columns})


def binormal(auc: float, spread: float = 1.0) -> Callable[[Floats], Floats]:
    """Normal scores with that ROC area, and `spread` times the negatives' deviation."""
    shift = NormalDist().inv_cdf(auc) * (1 + spread**2) ** 0.5
    return lambda deviate: shift + spread * deviate


def skewed(deviate: Floats) -> Floats:
    """Most positives stand out a little, and a few by far."""
    return 1.5 * np.exp(0.7 * deviate) - 0.5
