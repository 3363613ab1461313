"""`compare`: tests of models against a baseline model, or against themselves on other rows."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from plmetrics.errors import InputError, check_choice
from plmetrics.inference.settings import Confidence, Method
from plmetrics.inference.verdicts import VerdictRule
from plmetrics.inputs.values import Missing, Threshold
from plmetrics.metrics import parse_metrics
from plmetrics.tables.across import unpaired_tester
from plmetrics.tables.averages import averager_for
from plmetrics.tables.columns import size_columns
from plmetrics.tables.job import Job
from plmetrics.tables.layout import Column, Columns
from plmetrics.tables.options import Average, Classes, Models, Options, Slices, WeightKind
from plmetrics.tables.pairing import paired_tester
from plmetrics.tables.running import Rows, Table, table_of
from plmetrics.tables.verb import verb

if TYPE_CHECKING:
    from distributed import Client

_FIGURES = (
    "value",
    "baseline_value",
    "difference",
    "se",
    "lower",
    "upper",
    "p_value",
    "p_adjusted",
)
# What a paired test holds for each row and metric: the two models' influence values.
_PAIRED_ROW_BYTES = 70


@verb
def compare(
    data: Any,
    label: Column,
    scores: Columns,
    *,
    by: Columns | None = None,
    slices: Slices | None = None,
    classes: Classes | None = None,
    across: Column | None = None,
    baseline: Any = None,
    metrics: str | Iterable[str] = ("roc_auc",),
    threshold: Threshold | None = None,
    average: Average | None = None,
    average_over: str | None = None,
    id: Column | None = None,
    margin: float | None = None,
    ci: float = 0.95,
    adjust: Literal["holm"] | None = "holm",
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
    """Test each model against a baseline model or, with `across`, against itself on other rows.

    `verdict` is `better` or `worse` where `p_adjusted` is below `1 - ci`, `equivalent` where the
    interval lies within `margin`, and otherwise `inconclusive`. It is null where there is no
    difference to judge, as with no positives.

    Args:
        across: A key, such as a site, whose values are each compared with the baseline rows.
        baseline: The model to compare with; by default the first. With `across`, a value of that
            key (by default the first in sorted order), or a Boolean expression that picks the rows.
        metrics: The metrics to compare, with `threshold` as in `evaluate`.
        average: Compare averages over the `classes` or over `average_over`, as in `evaluate`.
        id: In long format, the column that pairs the models' rows within a segment.
        margin: The least difference that matters. `better` and `worse` must be shown to exceed it.
        ci: The level of the interval for `difference`, and of the verdict.
        adjust: `"holm"` adjusts p-values for all tests in the table; `None` does not.

    Examples:
        >>> df = pl.DataFrame(
        ...     {"y": [1, 1, 1, 0, 0, 0], "old": [6, 3, 2, 5, 4, 1], "new": [6, 5, 3, 4, 2, 1]}
        ... )
        >>> table = plm.compare(df, "y", ["old", "new"], ci_method="wald")
        >>> table.select("model", pl.col("difference", "p_value").round(3), "verdict").row(0)
        ('new', 0.333, 0.221, 'inconclusive')
    """
    check_choice("adjust", adjust, ("holm", None))
    confidence = Confidence.asked(ci, ci_method, resamples, seed, cluster)
    rule = VerdictRule.asked(parse_metrics(metrics), confidence, margin, adjusts=adjust is not None)
    if across is not None and id is not None:
        raise InputError(
            "`id` pairs the rows of two models, and `across` pairs none. Leave it out."
        )
    condition = baseline if isinstance(baseline, pl.Expr) else None
    job = Job(Options.among(locals()), {"id": id, "reference": condition}, inner_key=across)
    job.require(rule.metrics, threshold, intervals=True)
    averager = replace(averager_for(job, average, average_over), margin=rule.least_difference)

    row_bytes = averager.row_bytes(rule.metrics, rule.confidence)
    if across is None:
        tests, baseline_dtype = paired_tester(job, baseline, rule, averager)
        row_bytes += _PAIRED_ROW_BYTES * len(rule.metrics)
    else:
        tests, baseline_dtype = unpaired_tester(job, baseline, rule, averager)

    def produce(rows: Rows) -> Iterator[pl.DataFrame]:
        return rule.judge_in_pieces(tests(rows), rows.chunks.runner.folder())

    columns = {
        "baseline": baseline_dtype,
        "metric": pl.String(),
        **size_columns(job),
        **averager.columns,
    }
    columns |= {**dict.fromkeys(_FIGURES, pl.Float64()), "verdict": pl.String()}
    rereads = job.long or across is not None
    return table_of(job, columns, produce, row_bytes=row_bytes, rereads=rereads)
