"""What work that gives points of curves needs of the engine."""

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
# At given thresholds, the values of all groups and models that one task may hold.
_VALUES_PER_BLOCK = 800_000
# The same for points chosen from ranked rows, which are dearer to partition.
_RANKED_VALUES_PER_BLOCK = 4_000_000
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
    row_bytes = CURVE_BYTES if needs_sort else 0
    max_groups = Plan.max_groups
    if most_points is None:
        # Every row may be a point, and the curves of all models wait to be put in order.
        row_bytes = max(row_bytes, _BYTES_PER_VALUE * width) * job.series
    else:
        values_per_group = most_points * width * job.series
        if not needs_sort:
            max_groups = max(_VALUES_PER_BLOCK // values_per_group, 1)
        elif _HELD_VALUE_BYTES * width * job.series > row_bytes:
            # In small groups every row is a point, and so many would outweigh the rows.
            max_groups = max(_RANKED_VALUES_PER_BLOCK // values_per_group, 1)
    if confidence is not None:
        row_bytes += _CLUSTER_BYTES if confidence.clustered else confidence.row_bytes(RATES)
        max_groups = min(max_groups, confidence.max_groups(RATES))
    return Plan(work, needs_sort, max_groups=max_groups, row_bytes=row_bytes)
