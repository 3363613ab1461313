"""What work that estimates metrics needs of the engine."""

from collections.abc import Sequence

from plmetrics.counts.blocks import Plan, Work
from plmetrics.inference.settings import Confidence
from plmetrics.metrics import Metric


def plan_for(work: Work, metrics: Sequence[Metric], confidence: Confidence | None) -> Plan:
    """Plan work that calls `estimate`, or `measure`, on one model's block."""
    needs_sort = any(metric.kind == "ranking" for metric in metrics)
    if confidence is None:
        return Plan(work, needs_sort, measures=metrics)
    return Plan(
        work,
        needs_sort,
        max_groups=confidence.max_groups(metrics),
        row_bytes=confidence.row_bytes(metrics),
        measures=() if confidence.ranks_rows(metrics) else metrics,
    )
