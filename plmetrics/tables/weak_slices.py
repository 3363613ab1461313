"""`weak_slices`: where a model does significantly worse than it does overall."""

import inspect
from collections.abc import Iterator, Mapping
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from plmetrics.counts.blocks import Block, Plan
from plmetrics.errors import InputError, check_count
from plmetrics.inference.settings import Confidence, Method
from plmetrics.inputs.values import Missing, Threshold
from plmetrics.metrics import Metric
from plmetrics.metrics.definition import parse_metric
from plmetrics.sources.source import plain_name
from plmetrics.tables.columns import size_columns
from plmetrics.tables.job import Job
from plmetrics.tables.layout import Column, Columns, as_exprs
from plmetrics.tables.options import Models, Options, WeightKind
from plmetrics.tables.running import Rows, Table, table_by_segment, table_of
from plmetrics.tables.slice_search import searchable
from plmetrics.tables.slice_search.features import check_dtype
from plmetrics.tables.slice_search.groupings import check_feature_sets
from plmetrics.tables.slice_search.search import Request, Result, search
from plmetrics.tables.slice_search.significance import p_value
from plmetrics.tables.slice_search.sql import SqlColumn
from plmetrics.tables.verb import verb

if TYPE_CHECKING:
    from distributed import Client

_MOST_BINS = 100
_FIGURES = ("value", "lower", "upper", "overall")
# A row's codes, one for each feature, are held for all rows and for the unexplained ones.
_BYTES_PER_CODE = 8


@verb
def weak_slices(
    data: Any,
    label: Column,
    scores: Columns,
    *,
    features: Columns,
    by: Columns | None = None,
    metric: str = "roc_auc",
    threshold: Threshold | None = None,
    depth: int = 2,
    bins: int = 5,
    min_positives: int = 30,
    top: int = 10,
    ci: float = 0.95,
    ci_method: Method = "auto",
    resamples: int = 1000,
    seed: int = 0,
    cluster: Column | None = None,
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
    """Find the slices on which a model is significantly worse than it is overall.

    The test allows for the whole search, and a slice that an earlier one explains is left out.
    So the table has no rows where nothing is weak. `condition` is Polars SQL for a slice's rows.

    Args:
        features: The columns to put conditions on: a value of a category, a range of a number's
            or date's bins, or null.
        metric: Any metric on which higher or lower is better, except for the counts.
        threshold: The decision threshold, for a metric that needs one.
        depth: The most features in one slice.
        bins: The number of quantile bins of a number or date.
        min_positives: The fewest positives in a slice.
        top: The most slices for each segment and model.
        ci: The level of the intervals. A slice is listed if `p_adjusted` is at most 1 minus this.

    Examples:
        >>> weak = plm.weak_slices(
        ...     "data/payments.parquet", "fraud", "boosted", features=["region", "channel"]
        ... )
        >>> print(weak.collect()["condition"].item())
        "region" = 'west' AND "channel" = 'app'
    """
    job, request = _prepared(locals())
    sizes = size_columns(job)

    def work(block: Block) -> Iterator[pl.DataFrame]:
        yield _as_rows(search(block, request), list(sizes))

    row_bytes = _row_bytes(request)
    plan = Plan(work, needs_sort=True, max_groups=1, row_bytes=row_bytes)

    def produce(rows: Rows) -> Iterator[pl.DataFrame]:
        if frames := list(rows.slice(None, plan)):
            yield _significant(pl.concat(frames), request.confidence.level)

    schema = {"condition": pl.String(), **sizes}
    schema |= dict.fromkeys([*_FIGURES, "p_adjusted"], pl.Float64())
    return table_of(job, schema, produce, row_bytes=row_bytes)


def searchable_features(data: Any, **keywords: Any) -> Table:
    """For the arguments of `weak_slices`, say how well each feature can be tested.

    Its empty table is an all-clear only as far as this one has a `margin`.
    """
    call = inspect.signature(weak_slices).bind(data, **keywords)
    call.apply_defaults()
    job, request = _prepared(call.arguments)
    work = partial(searchable.most_even_slices, request=request)
    plan = Plan(work, needs_sort=True, max_groups=1, row_bytes=_row_bytes(request))
    return table_by_segment(job, searchable.SCHEMA, plan)


def _prepared(arguments: Mapping[str, Any]) -> tuple[Job, Request]:
    """Check the arguments of `weak_slices`."""
    metric = _directed_metric(arguments["metric"])
    depth, bins, min_positives, top = itemgetter("depth", "bins", "min_positives", "top")(arguments)
    check_count("depth", depth, 1)
    check_count("bins", bins, 2, _MOST_BINS)
    check_count("min_positives", min_positives, 1)
    check_count("top", top, 1)
    testing = itemgetter("ci", "ci_method", "resamples", "seed", "cluster")(arguments)
    if (confidence := Confidence.asked(*testing)) is None:
        raise InputError("`weak_slices` needs `ci` for its test. Use a level such as 0.95.")
    features = as_exprs("features", arguments["features"])
    job = Job(Options.among(arguments), extra={"features": features})
    job.require([metric], arguments["threshold"], intervals=True)
    columns = _feature_columns(job, features)
    check_feature_sets(len(columns), depth)
    return job, Request(columns, metric, confidence, depth, bins, min_positives, top)


def _row_bytes(request: Request) -> int:
    return request.confidence.row_bytes([request.metric]) + _BYTES_PER_CODE * len(request.columns)


def _directed_metric(name: str) -> Metric:
    if not isinstance(name, str):
        raise InputError(f"`metric` is {name!r}. Give one name, such as 'roc_auc'.")
    metric = parse_metric(name)
    if metric.definition.better == "neither":
        raise InputError(
            f"`metric` is {name!r}, on which neither higher nor lower is better. Use one with a "
            "direction, such as 'roc_auc', 'recall' or 'brier'."
        )
    if metric.is_count:
        raise InputError(
            f"`metric` is {name!r}, a count, which is smaller in every slice than it is overall. "
            "Use a rate, such as 'recall' or 'fpr'."
        )
    return metric


def _feature_columns(job: Job, features: list[pl.Expr]) -> dict[str, SqlColumn]:
    """The features. A selector does not pick the label, the scores or the weight."""
    named = {plain_name(feature) for feature in features}
    not_picked = {job.rules.label, job.rules.weight, *job.rules.scores} - named
    columns = {
        key: SqlColumn(name, job.layout.dtypes[key])
        for key, name in job.features.items()
        if name not in not_picked
    }
    if not columns:
        raise InputError("`features` has no column to search. Name at least one.")
    for column in columns.values():
        check_dtype(column)
    return columns


def _as_rows(result: Result, sizes: list[str]) -> pl.DataFrame:
    """A row with the number of slices `searched`, and then the findings, the surest first."""
    rows: list[dict[str, Any]] = [{"searched": result.searched}]
    for finding in sorted(result.findings, key=lambda finding: -finding.z):
        measured = finding.measurement
        rows.append(
            measured.sizes.row(0, named=True)
            | {"value": measured.value, "lower": measured.lower, "upper": measured.upper}
            | {"overall": result.overall, "condition": finding.condition}
            | {"p": p_value(finding.z), "unexplained_p": p_value(finding.unexplained_z)}
        )
    numbers = dict.fromkeys(["searched", *sizes, *_FIGURES, "p", "unexplained_p"], pl.Float64)
    table = pl.DataFrame(rows, {"condition": pl.String, **numbers})
    return table.with_columns(group=pl.lit(0, pl.UInt32))


def _significant(table: pl.DataFrame, level: float) -> pl.DataFrame:
    """Keep the findings that stand when the searches of all segments and models count."""
    searched = pl.col("searched").sum()
    stands = pl.max_horizontal("p", "unexplained_p") * searched <= 1 - level
    return table.with_columns(p_adjusted=pl.col("p") * searched).filter(stands)
