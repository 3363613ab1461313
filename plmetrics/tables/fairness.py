"""`fairness`: metrics for sensitive groups, against a reference group."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.errors import InputError, check_choice, listing, unknown
from plmetrics.inference import contrasts
from plmetrics.inference.contrasts import Estimate
from plmetrics.inference.estimates import estimate
from plmetrics.inference.settings import SUFFIXES, Confidence, Method
from plmetrics.inputs.values import Missing, Threshold, as_value_of
from plmetrics.metrics.definition import metric_names, parse_metric
from plmetrics.metrics.threshold import FAVORABLE_RATES, PREVALENCE
from plmetrics.tables import crossed
from plmetrics.tables.columns import metric_columns, size_columns
from plmetrics.tables.gaps import noting_segments
from plmetrics.tables.job import Job
from plmetrics.tables.layout import Column, Columns, as_slices
from plmetrics.tables.models import numbered
from plmetrics.tables.options import Models, Options, WeightKind
from plmetrics.tables.planning import plan_for
from plmetrics.tables.running import Rows, Table, table_of
from plmetrics.tables.verb import verb

if TYPE_CHECKING:
    from distributed import Client

DEFAULT_METRICS = (
    "selection_rate",
    "recall",
    "fpr",
    "fnr",
    "precision",
    "roc_auc",
    "average_precision",
)
_ENDS = ("", *SUFFIXES)


@verb
def fairness(
    data: Any,
    label: Column,
    scores: Columns,
    *,
    by: Columns | None = None,
    sensitive: Column | Iterable[Columns],
    threshold: Threshold | None = None,
    reference: Mapping[str, Any] | None = None,
    favorable: Literal["selected", "unselected"] | None = None,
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
    memory_limit: str | int | None = None,
    executor: "Client | None" = None,
    scratch: str | Path | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Table:
    """Compute metrics for each sensitive group, with differences and ratios to a reference group.

    Args:
        sensitive: The attributes, which take the place of `slices`. A nested list is an
            intersection: `["sex", "race", ["sex", "race"]]`.
        threshold: The decision threshold, or a mapping with one per model. It is required.
        reference: The reference value of each attribute. A slice that this does not fully name
            takes its largest group.
        favorable: The outcome that a person wants. It adds `favorable_rate` and `impact_ratio`,
            the figure for the four-fifths rule.
        metrics: Any of `evaluate`'s, and `bpsn_auc` and `bnsp_auc`.
        ci: A level such as 0.95, for intervals on the metrics, differences and ratios.

    Examples:
        >>> df = pl.DataFrame(
        ...     {"y": [1, 0, 1, 0], "p": [0.9, 0.6, 0.7, 0.2], "sex": ["M", "M", "F", "F"]}
        ... )
        >>> table = plm.fairness(
        ...     df, label="y", scores="p", sensitive="sex", threshold=0.5,
        ...     reference={"sex": "M"}, favorable="selected",
        ... )
        >>> table.select("sex", "favorable_rate", "impact_ratio").rows()
        [('F', 0.5, 0.5), ('M', 1.0, 1.0)]
    """
    check_choice("favorable", favorable, (None, "selected", "unselected"))
    if threshold is None:
        raise InputError("`fairness` needs `threshold`: the score from which a row is selected.")
    names = metric_names(DEFAULT_METRICS if metrics is None else metrics)
    across = [name for name in names if name in crossed.NAMES]
    wanted = [parse_metric(name, crossed.NAMES) for name in names if name not in across]
    compared = {
        name: {"_difference": name + "_difference", "_ratio": name + "_ratio"} for name in names
    }
    if favorable is not None:
        wanted.append(FAVORABLE_RATES[favorable])
        compared["favorable_rate"] = {"_ratio": "impact_ratio"}
    confidence = Confidence.asked(ci, ci_method, resamples, seed, cluster)
    job = Job(replace(Options.among(locals()), slices=as_slices("sensitive", sensitive)))
    job.require([*wanted, PREVALENCE], threshold, intervals=confidence is not None)
    named = _named_references(job, reference or {})

    def work(block: Block) -> Iterator[pl.DataFrame]:
        yield numbered(estimate(block, wanted, confidence, [PREVALENCE])[0])

    plan = plan_for(work, wanted, confidence)

    def produce(rows: Rows) -> Iterator[pl.DataFrame]:
        pairs = crossed.pair_counts(job, rows) if across else {}
        for name in job.slices:
            if frames := list(rows.slice(name, plan)):
                table = pl.concat(frames)
                if across:
                    table = crossed.with_areas(job, name, table, pairs[name], confidence)
                table = _marked(job, name, table, named)
                yield _contrasted(
                    table, [*job.by, "model"], compared, intervals=confidence is not None
                )

    ends = _ENDS if confidence else _ENDS[:1]
    own = metric_columns(job, wanted, confidence)
    columns = {**size_columns(job), "prevalence": pl.Float64()}
    columns |= {n + end: own.get(n + end, pl.Float64()) for n in compared for end in ends}
    columns["is_reference"] = pl.Boolean()
    columns |= {
        n + end: pl.Float64() for c in compared.values() for n in c.values() for end in ends
    }
    row_bytes = plan.row_bytes + (crossed.ROW_BYTES if across else 0)
    result = table_of(job, columns, produce, row_bytes=row_bytes, rereads=bool(across))
    return noting_segments(result, [job.layout.names[key] for key in job.by])


def _named_references(job: Job, reference: Mapping[str, Any]) -> dict[str, Any]:
    """The reference values, by the internal names of their keys."""
    if not isinstance(reference, Mapping):
        raise InputError(f"`reference` is {reference!r}. Use a mapping such as {{'sex': 'M'}}.")
    keys = {job.layout.names[key]: key for own in job.slices.values() for key in own}
    named = {}
    for name, value in reference.items():
        if name not in keys:
            raise unknown("sensitive attribute for `reference` called", str(name), keys)
        named[keys[name]] = as_value_of(value, job.layout.dtypes[keys[name]], "reference", name)
    return named


def _marked(
    job: Job, name: str | None, table: pl.DataFrame, named: Mapping[str, Any]
) -> pl.DataFrame:
    """Add `is_reference` to the table of one slice."""
    keys = [key for key in job.keys_of(name) if key in job.slices[name] and key not in job.by]
    matches = {}
    for key in filter(named.__contains__, keys):
        dtype = table.schema[key]
        matches[key] = table[key].eq_missing(pl.Series([named[key]]).cast(dtype))
        if not matches[key].any():
            raise InputError(
                f"`reference` has {named[key]!r} for {job.layout.names[key]!r}, whose values are "
                f"{listing(table[key].unique().sort(), 12)}. Use one of those."
            )
    if len(matches) < len(keys):
        size = pl.col("^(n|dropped)$")
        rows = pl.sum_horizontal(size).sum().alias("rows")
        sizes = table.drop_nulls(keys).group_by(keys).agg(rows)
        largest = sizes.sort("rows", *keys, descending=[True] + [False] * len(keys)).head(1)
        matches = {
            key: table[key].is_in(largest[key].implode()).fill_null(value=False) for key in keys
        }
    return table.with_columns(
        is_reference=pl.all_horizontal(pl.lit(value=True), *map(pl.lit, matches.values()))
    )


def _contrasted(
    table: pl.DataFrame,
    within: list[str],
    compared: Mapping[str, Mapping[str, str]],
    *,
    intervals: bool,
) -> pl.DataFrame:
    """Add each row's differences and ratios to the reference row of its segment and model."""
    ends = _ENDS if intervals else _ENDS[:1]
    figures = (pl.col(n + end).alias(f"reference:{n}{end}") for n in compared for end in ends)
    references = table.filter("is_reference").select(*within, *figures)
    table = table.join(references, within, "left", nulls_equal=True, maintain_order="left")
    columns = []
    for name, kinds in compared.items():
        own, other = (
            Estimate(*(pl.col(p + name + end) for end in _ENDS)) for p in ("", "reference:")
        )
        for kind, column in kinds.items():
            found = (contrasts.ratio if kind == "_ratio" else contrasts.difference)(own, other)
            # The reference group does not differ from itself, however uncertain its own value.
            exact = (found.value, found.value * 0, found.value, found.value)
            columns += [
                pl.when("is_reference").then(same).otherwise(general).alias(column + end)
                for end, same, general in zip(ends, exact, found, strict=False)
            ]
    return table.with_columns(columns)
