"""`compare`: paired tests of models against a baseline."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.totals import count_cases
from plmetrics.errors import InputError, check_choice, unknown
from plmetrics.inference.paired import differences, holm
from plmetrics.inference.settings import Confidence, Method
from plmetrics.inputs.values import Missing, Threshold, as_value_of
from plmetrics.metrics import Metric, parse_metrics
from plmetrics.tables.columns import size_columns
from plmetrics.tables.job import Job
from plmetrics.tables.layout import Column, Columns
from plmetrics.tables.models import interleaved, numbered
from plmetrics.tables.options import Models, Options, Slices, WeightKind
from plmetrics.tables.pairing import models_in, pair_of, widened
from plmetrics.tables.planning import plan_for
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


@verb
def compare(
    data: Any,
    label: Column,
    scores: Columns,
    *,
    by: Columns | None = None,
    slices: Slices | None = None,
    baseline: Any = None,
    metrics: str | Iterable[str] = ("roc_auc",),
    threshold: Threshold | None = None,
    id: Column | None = None,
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
    """Test each model against a baseline, on the rows that both score.

    `verdict` is `better` or `worse` where `p_adjusted` is below `1 - ci`, and otherwise
    `inconclusive`. ROC AUC uses DeLong's paired test.

    Args:
        baseline: The model to compare with; by default the first.
        metrics: The metrics to compare, with `threshold` as in `evaluate`.
        id: In long format, the column that pairs the models' rows within a segment.
        ci: The level of the interval for `difference`, and of the verdict.
        adjust: `"holm"` adjusts p-values for all tests in the table; `None` does not.

    Examples:
        >>> df = pl.DataFrame(
        ...     {"y": [1, 1, 1, 0, 0, 0], "old": [6, 3, 2, 5, 4, 1], "new": [6, 5, 3, 4, 2, 1]}
        ... )
        >>> table = plm.compare(df, label="y", scores=["old", "new"])
        >>> table.select("model", pl.col("difference", "p_value").round(3), "verdict").row(0)
        ('new', 0.333, 0.221, 'inconclusive')
    """
    check_choice("adjust", adjust, ("holm", None))
    wanted, confidence = (
        parse_metrics(metrics),
        Confidence.asked(ci, ci_method, resamples, seed, cluster),
    )
    if confidence is None:
        raise InputError("`ci` is None, and a verdict needs a level. Use one such as 0.95.")
    job = Job(Options.among(locals()), None if id is None else {"id": id})
    job.require(wanted, threshold, intervals=True)
    dtype = job.layout.dtypes["model"] if job.long else pl.String()
    baseline = as_value_of(baseline, dtype, "baseline", "model")
    if job.long != (id is not None):
        raise InputError(
            "Long format needs `id`, the column that says which rows of the models belong together."
            if job.long
            else "`id` is for long format: one score column, and the key 'model' in `by`."
        )
    if not job.long:
        _baseline_index(job.rules.scores, baseline)
    drops = job.rules.missing == "drop"

    def produce(rows: Rows) -> Iterator[pl.DataFrame]:
        models = models_in(rows.chunks) if job.long else pl.Series(job.rules.scores)
        if models.is_empty():
            return
        base = _baseline_index(models.to_list(), baseline)
        if job.long:
            rows = rows.replaced(widened(rows.chunks, models, job.layout.names))

        def work(block: Block) -> Iterator[pl.DataFrame]:
            tests = _tests(block, models, base, wanted, confidence, drops=drops)
            return interleaved(block.groups, tests)

        plan = replace(plan_for(work, wanted, confidence), all_models=True, measures=())
        frames = list(rows.each_slice(plan))
        if frames:
            table = pl.concat(frames, how="diagonal")
            adjusted = table["p_value"] if adjust is None else holm(table["p_value"])
            yield table.with_columns(p_adjusted=adjusted).with_columns(verdict=_verdict(confidence))

    columns = {"baseline": dtype, "metric": pl.String(), **size_columns(job)}
    columns |= {**dict.fromkeys(_FIGURES, pl.Float64()), "verdict": pl.String()}
    row_bytes = confidence.row_bytes(wanted) + 70 * len(wanted)
    return table_of(job, columns, produce, row_bytes=row_bytes, rereads=job.long)


def _baseline_index(models: Sequence[Any], baseline: Any) -> int:
    if len(models) < 2:
        raise InputError(
            f"There is only the model {models[0]!r}, and `compare` needs two. Give more `scores`, "
            "or long format with `by='model'` and `id`."
        )
    if baseline is not None and baseline not in models:
        raise unknown("model for `baseline` called", str(baseline), map(str, models))
    return 0 if baseline is None else models.index(baseline)


def _tests(
    block: Block,
    models: pl.Series,
    base: int,
    metrics: list[Metric],
    confidence: Confidence,
    *,
    drops: bool,
) -> Iterator[pl.DataFrame]:
    for index in range(len(models)):
        if index == base:
            continue
        named = {
            "model": pl.lit(models[index], models.dtype),
            "baseline": pl.lit(models[base], models.dtype),
        }
        if drops:
            unpaired = pl.col(f"score{index}").is_null() | pl.col(f"score{base}").is_null()
            named["dropped"] = pl.lit(pl.Series(count_cases(block, {"rows": unpaired})["rows"]))
        pair = block.map(partial(pair_of, index=index, baseline=base))
        for metric, frame in zip(metrics, differences(pair, metrics, confidence), strict=True):
            sign = {"higher": 1, "lower": -1, "neither": 0}[metric.definition.better]
            gain = pl.col("difference") * sign
            yield numbered(frame).with_columns(**named, metric=pl.lit(metric.name), gain=gain)


def _verdict(confidence: Confidence) -> pl.Expr:
    significant, gain = pl.col("p_adjusted") < 1 - confidence.level, pl.col("gain")
    better = pl.when(significant & (gain > 0)).then(pl.lit("better"))
    return (
        better.when(significant & (gain < 0))
        .then(pl.lit("worse"))
        .otherwise(pl.lit("inconclusive"))
    )
