"""`curves`: the points of the ROC and precision-recall curves."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from plmetrics.counts.blocks import Block, Work
from plmetrics.counts.curve import CELLS, RATES, curve_schema, cutoff_of, with_metrics
from plmetrics.counts.points import all_points
from plmetrics.counts.thinning import thinned_curves
from plmetrics.counts.thresholds import at_thresholds
from plmetrics.errors import InputError, check_count
from plmetrics.execution import interrupts, queries
from plmetrics.execution.arrays import SPAN
from plmetrics.inference.bands import Bands, bootstrap_bounds
from plmetrics.inference.settings import Confidence, Method
from plmetrics.inputs.values import Missing, as_threshold
from plmetrics.metrics import DEFINITIONS, Metric, find_definition
from plmetrics.metrics.definition import metric_names, parse_metric
from plmetrics.metrics.names import unknown_metric
from plmetrics.tables.columns import count_clusters, metric_columns
from plmetrics.tables.job import Job
from plmetrics.tables.layout import Column, Columns
from plmetrics.tables.options import Classes, Models, Options, Slices, WeightKind
from plmetrics.tables.point_plans import plan_points
from plmetrics.tables.running import Table, table_by_segment
from plmetrics.tables.verb import verb

if TYPE_CHECKING:
    from distributed import Client

MOST_THRESHOLDS = 1_000_000
_MOST_RESAMPLED_POINTS = 5_000

FindPoints = Callable[..., Iterator[pl.DataFrame]]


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
    metrics: str | Iterable[str] | None = None,
    ci: float | None = None,
    ci_method: Method = "auto",
    resamples: int = 1000,
    seed: int = 0,
    cluster: Column | None = None,
    weight: Column | None = None,
    weight_kind: WeightKind = "sampling",
    pos_label: Any = None,
    lower_is_positive: Models | None = None,
    missing: Missing = "raise",
    native: bool = False,
    memory_limit: str | int | None = None,
    executor: "Client | None" = None,
    scratch: str | Path | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Table:
    """Compute the confusion matrix, recall, FPR and precision at each threshold.

    By default the thresholds are every distinct score, from the most positive on, after a first
    row where nothing is selected.

    Args:
        thresholds: Use exactly these thresholds instead, which needs no sort.
        max_points: Keep at most this many points of each curve, chosen to preserve both the ROC
            and the precision-recall shape.
        metrics: More threshold metrics, such as `"f1"` or `"net_benefit"`.
        ci: A level such as 0.95, which adds `_se`, `_lower` and `_upper` to each rate and metric.
            Each interval holds at its own threshold, and not for the whole curve at once.
        ci_method: `"auto"` and `"wald"` use formulas. `"bootstrap"` resamples each point.
        native: Build the table from built-in Polars expressions alone, as in `evaluate`.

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
    given = None if thresholds is None else _ascending(thresholds)
    further = [] if metrics is None else [threshold_metric(name) for name in metric_names(metrics)]
    shown = list({metric.name: metric for metric in (*RATES, *further)}.values())
    confidence = Confidence.asked(ci, ci_method, resamples, seed, cluster)
    most_points = max_points if given is None else len(given)
    if confidence is not None and confidence.method == "bootstrap":
        _check_resampled_points(most_points, confidence)
    job = Job(Options.among(locals()))
    job.require([], None, intervals=confidence is not None)

    columns = curve_schema(weighted=job.rules.weight is not None)
    columns = {name: columns[name] for name in ("threshold", *CELLS)}
    if cluster is not None and not native:
        columns["clusters"] = pl.Int64()
    columns |= metric_columns(job, shown, confidence)
    if native:
        # Imported here, so that a plain call does not wait for it.
        from plmetrics.tables.native import native_curves

        return native_curves(job, columns, given, max_points, further, ci=ci)

    points: FindPoints = all_points
    if given is not None:
        points = partial(at_thresholds, thresholds=given)
    elif max_points is not None:
        points = partial(thinned_curves, max_points=max_points)
    work = partial(_curves, find_points=points, metrics=shown, confidence=confidence)
    if cluster is not None and confidence is None:
        work = partial(_with_clusters, work=work)
    plan = plan_points(work, job, len(columns), most_points, confidence, needs_sort=given is None)
    return table_by_segment(job, columns, plan)


def _curves(
    block: Block, find_points: FindPoints, metrics: Sequence[Metric], confidence: Confidence | None
) -> Iterator[pl.DataFrame]:
    """The points of a block's curves, with their metrics and any bounds."""
    cutoff = cutoff_of(block)
    further = [metric for metric in metrics if metric.name not in curve_schema(weighted=False)]

    def measured(points: pl.DataFrame) -> pl.DataFrame:
        if not further:
            return points
        return queries.collect(with_metrics(points.lazy(), further, cutoff), points.height)

    if confidence is None:
        yield from map(measured, find_points(block))
    elif confidence.method == "bootstrap":
        block = replace(block, rows=block.rows.stored())
        points = pl.concat(find_points(block)).with_columns(cutoff=cutoff)
        yield measured(points).hstack(bootstrap_bounds(block, points, metrics, confidence))
    else:
        bands = Bands.of(block, confidence)
        for part in find_points(bands.block, summed=bands.summed):
            for points in part.with_columns(cutoff=cutoff).iter_slices(SPAN):
                interrupts.check()
                yield measured(points).drop(bands.summed).hstack(bands.bounds(points, metrics))


def _with_clusters(block: Block, work: Work) -> Iterator[pl.DataFrame]:
    """Add the number of each group's clusters, which intervals otherwise count as they go."""
    clusters = count_clusters(block)
    for points in work(block):
        yield points.with_columns(clusters=clusters[points["group"].to_numpy()])


def threshold_metric(name: str, columns: Sequence[str] = ()) -> Metric:
    """Look up a metric that a curve's point has. Its `columns` are valid names too."""
    definition = find_definition(name)
    if definition is None or definition.kind != "threshold":
        names = [metric.name for metric in DEFINITIONS.values() if metric.kind == "threshold"]
        what = "curve column or threshold metric" if columns else "threshold metric"
        raise unknown_metric(name, dict.fromkeys([*columns, *names]), what)
    return parse_metric(name)


def _check_resampled_points(points: int | None, confidence: Confidence) -> None:
    if points is None or points > _MOST_RESAMPLED_POINTS:
        raise InputError(
            f'ci_method="bootstrap" resamples each point, for at most {_MOST_RESAMPLED_POINTS:,} '
            "points of a curve. Choose them with `thresholds` or `max_points`, or use "
            'ci_method="auto".'
        )
    confidence.check_replicates(points, "points")


def _ascending(thresholds: float | Iterable[float]) -> list[float]:
    """Check the keyword `thresholds`, and give its distinct values."""
    if isinstance(thresholds, str) or not isinstance(thresholds, Iterable):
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
