"""The interval of each kind of metric, from sums and variances that are already known."""

from plmetrics.inference.intervals.ranking import of_area
from plmetrics.inference.intervals.rates import of_rate
from plmetrics.inference.intervals.ratios import of_ratio
from plmetrics.inference.intervals.standard_errors import from_se

__all__ = ["from_se", "of_area", "of_rate", "of_ratio"]
