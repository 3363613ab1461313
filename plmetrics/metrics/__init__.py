"""One definition per metric. Importing a module of definitions registers them."""

from plmetrics.metrics import probability, ranking, threshold, top
from plmetrics.metrics.definition import DEFINITIONS, Metric, find_definition, parse_metrics

__all__ = [
    "DEFINITIONS",
    "Metric",
    "find_definition",
    "parse_metrics",
    "probability",
    "ranking",
    "threshold",
    "top",
]
