"""`fairness`: metrics for sensitive groups, against a reference group."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from plmetrics.errors import InputError, check_choice
from plmetrics.inference.settings import Confidence, Method
from plmetrics.inputs.values import Missing, Threshold
from plmetrics.metrics.definition import metric_names, parse_metric
from plmetrics.metrics.threshold import FAVORABLE_RATES, PREVALENCE
from plmetrics.tables import subgroup_auc
from plmetrics.tables.audit import Audit
from plmetrics.tables.columns import metric_columns, size_columns
from plmetrics.tables.disparities import Disparity, suffixes_for
from plmetrics.tables.job import Job
from plmetrics.tables.layout import Column, Columns, as_slices
from plmetrics.tables.options import Models, Options, WeightKind
from plmetrics.tables.reference_groups import named_references
from plmetrics.tables.running import Table, table_of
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


@verb
def fairness(
    data: Any,
    label: Column | None,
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
        label: The true outcome, or None for people who have none. Then the only metric is
            `selection_rate`.
        sensitive: The attributes, which take the place of `slices`. A nested list is an
            intersection: `["sex", "race", ["sex", "race"]]`.
        threshold: The decision threshold, or a mapping with one per model. It is required.
        reference: The reference value of each attribute. A slice that this does not fully name
            takes its largest group.
        favorable: The outcome that a person wants. It adds `favorable_rate` and `impact_ratio`,
            the figure for the four-fifths rule. Where `reference` does not name the group, that
            ratio is over the best-treated group of the segment.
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
    if metrics is None:
        metrics = "selection_rate" if label is None else DEFAULT_METRICS
    names = metric_names(metrics)
    areas = [name for name in names if name in subgroup_auc.NAMES]
    if areas and label is None:
        raise InputError(f"The metric {areas[0]!r} needs `label`. Name the true outcomes' column.")
    wanted = [parse_metric(name, subgroup_auc.NAMES) for name in names if name not in areas]
    disparities = [
        Disparity(f"{name}_{kind}", name, kind)
        for name in names
        for kind in ("difference", "ratio")
    ]
    if favorable is not None:
        wanted.append(FAVORABLE_RATES[favorable])
        names.append("favorable_rate")
        disparities.append(
            Disparity("impact_ratio", "favorable_rate", "ratio", "is_impact_reference")
        )
    plain = [] if label is None else [PREVALENCE]
    confidence = Confidence.asked(ci, ci_method, resamples, seed, cluster)
    slices = as_slices("sensitive", sensitive)
    job = Job(replace(Options.among(locals()), slices=slices), label_optional=True)
    job.require([*wanted, *plain], threshold, intervals=confidence is not None)
    named = named_references(job, reference or {})
    audit = Audit(wanted, plain, areas, disparities, named, confidence, cluster is not None)

    suffixes = suffixes_for(confidence)
    columns = size_columns(job) | {metric.name: pl.Float64() for metric in plain}
    columns |= {name + suffix: pl.Float64() for name in names for suffix in suffixes}
    columns |= metric_columns(job, wanted, confidence)
    for disparity in disparities:
        columns[disparity.reference_flag] = pl.Boolean()
        columns |= {disparity.name + suffix: pl.Float64() for suffix in suffixes}
    return table_of(job, columns, audit.tables, row_bytes=audit.row_bytes, rereads=audit.rereads)
