"""`curves`: the points of the ROC and precision-recall curves."""

from collections.abc import Iterable, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plmetrics.counts.blocks import Plan
from plmetrics.counts.curve import curve_schema, each_curve
from plmetrics.counts.thinning import equal_stretches
from plmetrics.counts.thresholds import at_thresholds
from plmetrics.errors import InputError, check_count
from plmetrics.inputs.values import Missing, as_threshold
from plmetrics.tables.job import Job
from plmetrics.tables.layout import Column, Columns
from plmetrics.tables.options import Classes, Models, Options, Slices, WeightKind
from plmetrics.tables.running import Table, table_by_segment
from plmetrics.tables.verb import verb

if TYPE_CHECKING:
    from distributed import Client

# A curve has a row of about this many bytes for each score, and a few parts of it are in flight.
CURVE_BYTES = 400
MOST_THRESHOLDS = 1_000_000
# At given thresholds, the points of all groups and models that one task may hold.
_POINTS_PER_BLOCK = 100_000


@verb
def curves(
    data: Any,
    label: Column,
    scores: Columns,
    *,
    by: Columns | None = None,
    slices: Slices | None = None,
    classes: Classes | None = None,
    thresholds: float | Iterable[float] | None = None,
    max_points: int | None = None,
    weight: Column | None = None,
    weight_kind: WeightKind = "sampling",
    pos_label: Any = None,
    lower_is_positive: Models | None = None,
    missing: Missing = "raise",
    memory_limit: str | int | None = None,
    executor: "Client | None" = None,
    scratch: str | Path | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Table:
    """Compute the confusion matrix, recall, FPR and precision at each threshold.

    By default the thresholds are every distinct score, descending, after a first row at `+inf`
    where nothing is selected.

    Args:
        thresholds: Use exactly these thresholds instead, which needs no sort.
        max_points: Keep at most this many points of each curve, chosen to preserve both the ROC
            and the precision-recall shape.

    Examples:
        >>> df = pl.DataFrame({"y": [1, 0, 1], "p": [0.9, 0.4, 0.4]})
        >>> plm.curves(df, label="y", scores="p").select("threshold", "tp", "fp", "recall")
        shape: (3, 4)
        ┌───────────┬─────┬─────┬────────┐
        │ threshold ┆ tp  ┆ fp  ┆ recall │
        │ ---       ┆ --- ┆ --- ┆ ---    │
        │ f64       ┆ i64 ┆ i64 ┆ f64    │
        ╞═══════════╪═════╪═════╪════════╡
        │ inf       ┆ 0   ┆ 0   ┆ 0.0    │
        │ 0.9       ┆ 1   ┆ 0   ┆ 0.5    │
        │ 0.4       ┆ 2   ┆ 1   ┆ 1.0    │
        └───────────┴─────┴─────┴────────┘
    """
    if max_points is not None:
        check_count("max_points", max_points, 2)
        if thresholds is not None:
            raise InputError("`thresholds` and `max_points` both choose the points. Give one.")
    job = Job(Options.among(locals()))
    models = len(job.rules.scores)
    if thresholds is not None:
        given = _ascending(thresholds)
        max_groups = max(_POINTS_PER_BLOCK // (len(given) * models), 1)
        plan = Plan(
            partial(at_thresholds, thresholds=given), needs_sort=False, max_groups=max_groups
        )
    elif max_points is not None:
        stretches = partial(equal_stretches, max_points=max_points)
        plan = Plan(
            partial(each_curve, stretches=stretches), needs_sort=True, row_bytes=CURVE_BYTES
        )
    else:
        plan = Plan(each_curve, needs_sort=True, row_bytes=CURVE_BYTES * models)
    return table_by_segment(job, curve_schema(weighted=job.rules.weight is not None), plan)


def _ascending(thresholds: float | Iterable[float]) -> list[float]:
    """Check the keyword `thresholds`, and give its distinct values."""
    if not isinstance(thresholds, Iterable):
        thresholds = [thresholds]
    # A range or a generator may have no end in sight.
    given = list(islice(thresholds, MOST_THRESHOLDS + 1))
    if len(given) > MOST_THRESHOLDS:
        raise InputError(
            f"`thresholds` has more than {MOST_THRESHOLDS:,} values. Give fewer, or leave it out "
            "for a point at every score."
        )
    if not given:
        raise InputError("`thresholds` is empty. Give at least one, or leave it out.")
    return sorted({as_threshold(value, "thresholds") for value in given})
