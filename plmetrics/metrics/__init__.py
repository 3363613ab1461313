"""One definition per metric. Importing a module of definitions registers them."""

from plmetrics.metrics import probability, ranking, threshold
from plmetrics.metrics.definition import DEFINITIONS, Metric, parse_metrics

__all__ = ["DEFINITIONS", "Metric", "parse_metrics", "probability", "ranking", "threshold"]
