"""What work that estimates metrics needs of the engine."""

from collections.abc import Sequence
from dataclasses import replace

from plmetrics.counts.blocks import Plan, Work
from plmetrics.inference.settings import Confidence
from plmetrics.metrics import Metric
from plmetrics.metrics.definition import RowTerm, terms_of

# The bins of all groups in one block, empty ones included.
_MOST_BINS = 1 << 20


def plan_for(work: Work, metrics: Sequence[Metric], confidence: Confidence | None) -> Plan:
    """Plan work that calls `estimate`, or `measure`, on one model's block."""
    needs_sort = any(metric.kind == "ranking" for metric in metrics)
    plan = Plan(work, needs_sort, measures=metrics)
    if confidence is not None:
        plan = replace(
            plan,
            max_groups=confidence.max_groups(metrics),
            row_bytes=confidence.row_bytes(metrics),
            measures=() if confidence.ranks_rows(metrics) else metrics,
        )
    bins = max((term.bins or 1 for term in terms_of(metrics, RowTerm)), default=1)
    if bins > 1:
        plan = replace(plan, max_groups=min(plan.max_groups, _MOST_BINS // bins))
    return plan
