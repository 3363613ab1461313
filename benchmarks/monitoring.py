"""Measure the false alarms and the power of `monitor`: `python -m benchmarks.monitoring`.

The data is synthetic and seeded. Many series go through one call, as its segments.
"""

import argparse
import math
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import polars as pl

import plmetrics as plm

_ROWS_PER_CALL = 4_000_000
_DAYS_OFF_ALLOWED = 5


class Rates(NamedTuple):
    """Shares of the series."""

    any_worse: float
    any_shift: float
    shift_found: float  # A drop, dated to within five days of the true one.


@dataclass(frozen=True)
class Case:
    """A model with normal scores, whose true ROC AUC is drawn anew each day."""

    positives: int  # A day, on average. There are as many negatives.
    wobble: float = 0.01  # The standard deviation of the true ROC AUC.
    drop: float = 0.0  # In daily spreads.
    days: int = 90
    drop_day: int = 60  # Counted from 1.
    auc: float = 0.85
    persistence: float = 0.0  # The correlation of one day's wobble with the next.

    @property
    def daily_spread(self) -> float:
        """The standard deviation of a day's measured ROC AUC: wobble and sampling error."""
        # The variance of a row's placement among the other class, by the midpoint rule.
        normal, separation = NormalDist(), _separation(self.auc)
        levels = (np.arange(1000) + 0.5) / 1000
        placements = [normal.cdf(normal.inv_cdf(level) + separation) for level in levels]
        return math.sqrt(self.wobble**2 + 2 * np.var(placements) / self.positives)

    def rows(self, series: int, rng: np.random.Generator) -> pl.DataFrame:
        """Draw some series."""
        wobble = rng.normal(size=(series, self.days))
        for day in range(1, self.days):
            wobble[:, day] *= math.sqrt(1 - self.persistence**2)
            wobble[:, day] += self.persistence * wobble[:, day - 1]
        has_dropped = np.arange(1, self.days + 1) >= self.drop_day
        auc = self.auc + self.wobble * wobble - self.drop * self.daily_spread * has_dropped
        separation = np.vectorize(_separation)(auc.ravel()).astype(np.float32)

        series_day = np.repeat(np.arange(auc.size, dtype=np.int32), 2 * self.positives)
        label = rng.random(len(series_day), np.float32) < 0.5
        score = rng.standard_normal(len(label), np.float32) + separation[series_day] * label
        number, day = np.divmod(series_day, self.days)
        return pl.DataFrame({"series": number, "day": day + 1, "y": label, "score": score})

    def rates(self, series: int, seed: int = 0) -> Rates:
        """Monitor so many series."""
        rng = np.random.default_rng(seed)
        at_once = max(_ROWS_PER_CALL // (2 * self.positives * self.days), 1)
        days_off = (pl.col("changed_at") - self.drop_day).abs()
        outcomes = pl.concat(
            plm.monitor(
                self.rows(min(at_once, series - done), rng),
                "y",
                "score",
                time="day",
                every=None,
                by="series",
            )
            .group_by("series")
            .agg(
                any_worse=(pl.col("verdict") == "worse").any(),
                any_shift=pl.col("changed_at").is_not_null().any(),
                shift_found=((days_off <= _DAYS_OFF_ALLOWED) & (pl.col("change") < 0)).any(),
            )
            for done in range(0, series, at_once)
        )
        return Rates(*outcomes.select(Rates._fields).mean().row(0))


def _separation(auc: float) -> float:
    """The distance between two unit normals that gives a ROC AUC."""
    return math.sqrt(2) * NormalDist().inv_cdf(auc)


SMALL, LARGE = Case(100), Case(10_000)
# Each case, with its number of series.
STEADY = {
    "100 positives a day": (SMALL, 1000),
    "10,000 positives a day": (LARGE, 100),
    "10 positives a day": (Case(10), 1000),
    "100 positives, no wobble": (replace(SMALL, wobble=0), 1000),
    "100 positives, wobble 0.03": (replace(SMALL, wobble=0.03), 1000),
    "1,000 positives, 12 days, wobble 0.02": (Case(1000, 0.02, days=12), 500),
    "1,000 positives, 7 days, wobble 0.02": (Case(1000, 0.02, days=7), 500),
    "500 positives, a wobble of 0.02 that lingers": (Case(500, 0.02, persistence=0.5), 300),
}
DROPS = {
    "100 positives a day": (replace(SMALL, drop=2), 1000),
    "10,000 positives a day": (replace(LARGE, drop=2), 100),
    "100 positives, data to day 65": (replace(SMALL, drop=2, days=65), 1000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of series")
    scale = parser.parse_args().scale

    print(
        "| A steady model | Series | Any `worse` | A `changed_at` |\n| --- | ---: | ---: | ---: |"
    )
    for name, (case, series) in STEADY.items():
        rates = case.rates(count := math.ceil(series * scale))
        print(f"| {name} | {count:,} | {rates.any_worse:.1%} | {rates.any_shift:.1%} |", flush=True)
    print("\n| A lasting drop | Series | Dated within five days |\n| --- | ---: | ---: |")
    for name, (case, series) in DROPS.items():
        rates = case.rates(count := math.ceil(series * scale))
        print(f"| {name} | {count:,} | {rates.shift_found:.1%} |", flush=True)


if __name__ == "__main__":
    main()
