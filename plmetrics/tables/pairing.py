"""`compare` between models: testing each against the baseline, on the rows that both score."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.totals import count_cases
from plmetrics.errors import InputError, unknown
from plmetrics.inference import paired
from plmetrics.inference.estimates import estimate
from plmetrics.inference.verdicts import VerdictRule
from plmetrics.inputs.rows import MODEL_COLUMNS, of_model
from plmetrics.inputs.values import as_value_of
from plmetrics.metrics import Metric
from plmetrics.tables.across import Tester
from plmetrics.tables.averages import Averager
from plmetrics.tables.averages.base import as_baseline
from plmetrics.tables.job import Job
from plmetrics.tables.long_format import widened
from plmetrics.tables.models import interleaved, numbered
from plmetrics.tables.reference_rows import distinct_values
from plmetrics.tables.running import Rows


def paired_tester(
    job: Job, baseline: Any, rule: VerdictRule, averager: Averager
) -> tuple[Tester, pl.DataType]:
    """Check the call, and give the way to run its tests and the dtype of their `baseline`."""
    if isinstance(baseline, pl.Expr):
        raise InputError("`baseline` is an expression, which needs `across`. Or name a model.")
    dtype = job.layout.dtypes["model"] if job.long else pl.String()
    named = as_value_of(baseline, dtype, "baseline", "model")
    has_id = "id" in job.layout.names
    if job.long and not has_id:
        raise InputError(
            "Long format needs `id`, the column that says which rows of the models belong together."
        )
    if has_id and not job.long:
        raise InputError("`id` is for long format: one score column, and the key 'model' in `by`.")
    if not job.long:
        _baseline_index(job.rules.scores, named)

    def tests(rows: Rows) -> Iterator[pl.DataFrame]:
        models = distinct_values(rows.chunks, "model") if job.long else pl.Series(job.rules.scores)
        if models.is_empty():
            return
        index = _baseline_index(models.to_list(), named)
        if job.long:
            rows = rows.replaced(widened(rows.chunks, models, job.layout.names))

        def work(block: Block) -> Iterator[pl.DataFrame]:
            frames = _test_models(block, models, index, rule, averager)
            return interleaved(block.groups, frames)

        plan = averager.plan(work, rule.metrics, rule.confidence)
        plan = replace(plan, all_models=True, measures=())
        yield from averager.tests_of(rows, plan, rule.metrics, rule.confidence)

    return tests, dtype


def _baseline_index(models: Sequence[Any], baseline: Any) -> int:
    if len(models) < 2:
        raise InputError(
            f"There is only the model {models[0]!r}, and `compare` needs two. Give more `scores`, "
            "or long format with `by='model'` and `id`. To compare one model on different rows, "
            "use `across`."
        )
    if baseline is not None and baseline not in models:
        raise unknown("model for `baseline` called", str(baseline), map(str, models))
    return 0 if baseline is None else models.index(baseline)


def _test_models(
    block: Block, models: pl.Series, baseline: int, rule: VerdictRule, averager: Averager
) -> Iterator[pl.DataFrame]:
    """Yield a row per group for each model but the baseline, and each metric."""
    block = block.map(partial(_named_as_baseline, baseline=baseline))
    differences = averager.differences
    if _can_share_baseline(block, len(models), averager):
        block, measured = paired.measure_baseline(block, [*rule.metrics], rule.confidence)
        differences = partial(
            paired.differences, margin=averager.margin, measured_baseline=measured
        )
    for index in range(len(models)):
        if index == baseline:
            continue
        described = {
            "model": pl.lit(models[index], models.dtype),
            "baseline": pl.lit(models[baseline], models.dtype),
        }
        if averager.job.rules.missing == "drop":
            unpaired = pl.col(f"score{index}").is_null() | pl.col("baseline_score").is_null()
            described["dropped"] = pl.lit(pl.Series(count_cases(block, {"rows": unpaired})["rows"]))
        pair = block.map(partial(_pair_of, index=index))
        frames = differences(pair, [*rule.metrics], rule.confidence)
        for metric, frame in zip(rule.metrics, frames, strict=True):
            if "sum_se" not in frame.columns:
                frame = frame.with_columns(sum_se=_sum_se(pair, metric, rule))
            yield numbered(frame).with_columns(**described, metric=pl.lit(metric.name))


def _can_share_baseline(block: Block, models: int, averager: Averager) -> bool:
    """Whether several tests measure the baseline alike: with no average, and on all rows."""
    if models <= 2 or type(averager) is not Averager:
        return False
    if averager.job.rules.missing != "drop" and not averager.job.long:
        return True
    is_unpaired = pl.any_horizontal(pl.col(r"^(baseline_score|score\d+)$").is_null())
    return not count_cases(block, {"rows": is_unpaired})["rows"].any()


def _named_as_baseline(rows: pl.DataFrame, baseline: int) -> pl.DataFrame:
    names = {f"{kind}{baseline}": f"baseline_{kind}" for kind in MODEL_COLUMNS}
    return rows.rename(names, strict=False)


def _pair_of(rows: pl.DataFrame, index: int) -> pl.DataFrame:
    """The rows that a model and the baseline both score."""
    rows = of_model(rows, index)
    return rows.drop_nulls("baseline_score") if rows["baseline_score"].has_nulls() else rows


def _sum_se(pair: Block, metric: Metric, rule: VerdictRule) -> pl.Expr:
    """The standard error of the sum of the two values, which a metric with an ideal value needs."""
    if metric.definition.ideal is None:
        return pl.lit(None, pl.Float64)
    first, second = (
        pl.lit(estimate(block, [metric], rule.confidence)[0][f"{metric.name}_se"])
        for block in (pair, as_baseline(pair))
    )
    # Var(a + b) + Var(a - b) = 2 Var(a) + 2 Var(b).
    return (2 * first.pow(2) + 2 * second.pow(2) - pl.col("se").pow(2)).clip(lower_bound=0).sqrt()
