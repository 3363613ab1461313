"""`curves`: the points of the ROC and precision-recall curves."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, Unpack

import polars as pl

from plmetrics.counts.blocks import Block, Plan
from plmetrics.counts.curve import curve_schema, each_curve, thinned
from plmetrics.counts.thresholds import at_thresholds
from plmetrics.errors import InputError, check_count
from plmetrics.inputs.values import as_threshold
from plmetrics.tables.job import WORKING_BYTES, Job, Table
from plmetrics.tables.models import each_model
from plmetrics.tables.verb import Options, verb

# A curve has a row of about this many bytes for each score, and a few parts of it are in flight.
CURVE_BYTES = 400


@verb
def curves(
    data: Any,
    *,
    thresholds: float | Iterable[float] | None = None,
    max_points: int | None = None,
    **options: Unpack[Options],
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
    job = Job(data, **options)
    rules, models = job.rules, len(job.rules.scores)
    if thresholds is None:

        def work(block: Block) -> Iterator[pl.DataFrame]:
            return each_curve(
                block, None if max_points is None else partial(thinned, most=max_points)
            )

        plan = Plan(each_model(work, rules, long=job.long), together=True)
        held = 1 if max_points else models
    else:
        given = thresholds if isinstance(thresholds, Iterable) else [thresholds]
        cuts = sorted({as_threshold(value, "thresholds") for value in given})
        if not cuts:
            raise InputError("`thresholds` is empty. Give at least one, or leave it out.")
        each = each_model(partial(at_thresholds, thresholds=cuts), rules, long=job.long)
        plan, held = Plan(each, False, max(100_000 // (len(cuts) * models), 1)), 0
    columns = curve_schema(weighted=rules.weight is not None)
    working_bytes = WORKING_BYTES + CURVE_BYTES * held
    return job.table(columns, partial(job.each_slice, plan), working_bytes=working_bytes)
