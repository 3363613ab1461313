"""How many independent rows or clusters a group's metric rests on."""

from dataclasses import dataclass

import numpy as np

from plmetrics.counts.measure import Measured
from plmetrics.execution.arrays import Bools, Floats
from plmetrics.inference.clusters import ClusterSums
from plmetrics.inference.formulas import effective_rows, several
from plmetrics.metrics.definition import Metric, Rate

# The degrees of freedom of a metric of all rows, however few the rarer class has.
_LEAST_FREEDOM = 4


@dataclass(frozen=True)
class Sample:
    """The sums of some groups, by row and, where rows are not independent, by cluster."""

    measured: Measured
    clusters: ClusterSums | None = None

    def size_columns(self) -> dict[str, Floats]:
        """The columns `n`, `positives` and, if there are any, `clusters`."""
        sizes = {name: self.measured.sums[name] for name in ("n", "positives")}
        return sizes if self.clusters is None else sizes | {"clusters": self.clusters.count}

    def rows(self, *cells: str) -> Floats:
        """The effective rows in some cells, such as `P` or `tp`."""
        return effective_rows(self.measured, *cells)

    def units(self, *cells: str) -> Floats:
        """The effective number of independent units, rows or clusters, in some cells."""
        return self.rows(*cells) if self.clusters is None else self.clusters.effective(*cells)

    def rarer_units(self) -> Floats:
        """The units of the rarer class, of those that a group has."""
        positives, negatives = self.units("P"), self.units("N")
        both = (positives > 0) & (negatives > 0)
        return np.where(both, np.minimum(positives, negatives), positives + negatives)

    def units_of(self, metric: Metric) -> Floats:
        """The units that limit what can be known of a metric."""
        uncertainty = metric.formula.uncertainty
        if isinstance(uncertainty, Rate):
            return self.units(*(cell.name for cell in uncertainty.hits + uncertainty.misses))
        if metric.kind == "probability" and not metric.is_fitted:
            return self.units("P", "N")
        return self.rarer_units()

    def freedom_of(self, metric: Metric) -> Floats:
        """The degrees of freedom of a metric's standard error."""
        if metric.kind == "ranking" or isinstance(metric.formula.uncertainty, Rate):
            return self.units_of(metric) - 1
        # The rarer class makes most of the variance, but the other says something of it too.
        least = np.minimum(self.units("P", "N") - 1, _LEAST_FREEDOM)
        return np.maximum(self.rarer_units() - 1, least)

    def has_spread(self, metric: Metric) -> Bools:
        """Whether a group has units enough to estimate a metric's variance from them."""
        if metric.kind == "ranking":
            return several(self.units("P")) & several(self.units("N"))
        if self.clusters is not None:
            # Within a single cluster, influence values cancel, whatever the metric's true error.
            return several(self.units_of(metric))
        return several(self.units("P", "N"))

    def bounds_of(self, metric: Metric) -> tuple[float, float | Floats]:
        """The range of a metric in each group."""
        low, high = metric.definition.bounds
        sums = self.measured.sums
        return low, sums["P"] + sums["N"] if high is None else high
