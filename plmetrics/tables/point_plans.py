"""What work that gives points of curves needs of the engine."""

from dataclasses import replace

from plmetrics.counts.blocks import Plan, Work
from plmetrics.counts.curve import RATES
from plmetrics.inference.settings import Confidence
from plmetrics.tables.job import Job

# The working memory of a row whose score is a point: its step, and a few copies of its point.
CURVE_BYTES = 400
# The same for each column of a result that is wider than usual.
_BYTES_PER_VALUE = 50
# A row's share of its cluster's products, and their running sums.
_CLUSTER_BYTES = 400
# What a value takes while it waits for the other models: itself, and its copy in order.
_HELD_VALUE_BYTES = 16


def plan_points(
    work: Work,
    job: Job,
    width: int,
    most_points: int | None,
    confidence: Confidence | None = None,
    *,
    needs_sort: bool = True,
) -> Plan:
    """Plan work that gives `width` columns for each point, of all or of `most_points` a curve."""
    row_bytes, result_rows = CURVE_BYTES if needs_sort else 0, 1
    if most_points is None:
        # Every row may be a point, and the curves of all models wait to be put in order.
        row_bytes = max(row_bytes, _BYTES_PER_VALUE * width) * job.series
    elif _HELD_VALUE_BYTES * width * job.series > row_bytes:
        # Otherwise the rows' bytes cover the points, which are at most one for each ranked row.
        result_rows = most_points
    plan = Plan(work, needs_sort, row_bytes=row_bytes, result_rows=result_rows)
    if confidence is None:
        return plan
    row_bytes += _CLUSTER_BYTES if confidence.clustered else confidence.row_bytes(RATES)
    return replace(plan, row_bytes=row_bytes, max_groups=confidence.max_groups(RATES))
