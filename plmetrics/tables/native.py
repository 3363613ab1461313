"""`native=True`: a verb's whole job as one Polars plan, with no Python callback."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from plmetrics.counts.curve import with_metrics
from plmetrics.errors import InputError
from plmetrics.inputs import vectors
from plmetrics.inputs.scores import direction, threshold_of
from plmetrics.inputs.values import MODEL_NAME, Rules
from plmetrics.metrics import Metric
from plmetrics.metrics.definition import N, P
from plmetrics.metrics.threshold import PREVALENCE
from plmetrics.native.checks import Check, label_checks, passes, row_checks, score_checks
from plmetrics.native.curve import curve_at_scores, curve_at_thresholds
from plmetrics.native.rows import Given, Inputs, Scored, scored
from plmetrics.native.stages import Stage, by_group, with_aggregations
from plmetrics.native.terms import count, term_stages
from plmetrics.tables.job import Job
from plmetrics.tables.running import Schema, Table


@dataclass(frozen=True)
class _Branch:
    """One model's rows in one slice. Long format has a branch for each direction of the scores."""

    frame: pl.LazyFrame
    keys: list[str]
    rows: Scored
    score_dtype: pl.DataType


def native_evaluate(
    job: Job, metrics: Sequence[Metric], columns: Schema, **unsupported: object
) -> Table:
    """The table of `evaluate`. It is an error if any of the `unsupported` keywords is given."""
    _refuse(job, unsupported)
    shown = [PREVALENCE, *metrics]

    def table(branch: _Branch) -> pl.LazyFrame:
        rows, label = branch.rows, branch.rows.row.label
        counts = _dropped(job.rules, rows)
        values = [metric.value for metric in shown]
        if rows.weight is None or job.rules.frequency:
            values += [(P + N).round().alias("n"), P.round().alias("positives")]
        else:
            # Sampling weights do not say how many rows there are.
            counts |= {"n": count(label.is_not_null()), "positives": count(label)}
        sums = by_group(branch.frame, branch.keys, term_stages(rows, shown, counts))
        return sums.with_columns(values)

    ranks = any(metric.kind == "ranking" for metric in metrics)
    return _delivered(job, _assembled(job, columns, table), sorts=ranks)


def native_curves(
    job: Job,
    columns: Schema,
    thresholds: Sequence[float] | None,
    max_points: int | None,
    metrics: Sequence[Metric] = (),
    **unsupported: object,
) -> Table:
    """The table of `curves`, with further threshold `metrics`. `thresholds` are ascending."""
    _refuse(job, unsupported)

    def table(branch: _Branch) -> pl.LazyFrame:
        if thresholds is None:
            stages = curve_at_scores(branch.rows, max_points)
        else:
            stages = curve_at_thresholds(branch.rows, branch.score_dtype, thresholds)
        stages = with_aggregations(stages, _dropped(job.rules, branch.rows))
        curves = by_group(branch.frame, branch.keys, stages)
        cutoff = pl.col("threshold") if branch.rows.descending else 1 - pl.col("threshold")
        return with_metrics(curves.explode("point").unnest("point"), metrics, cutoff)

    return _delivered(job, _assembled(job, columns, table), sorts=True)


def _refuse(job: Job, keywords: Mapping[str, object]) -> None:
    given = {
        **keywords,
        "classes": job.rules.classes,
        "memory_limit": job.resources.memory_limit,
        "executor": job.resources.executor,
    }
    for keyword, value in given.items():
        if value is not None:
            raise InputError(
                f"`{keyword}` does not work with `native`, which leaves the whole job to one plain "
                "Polars query. Leave out one of the two."
            )


def _delivered(job: Job, query: pl.LazyFrame, *, sorts: bool) -> Table:
    """A frame's query is collected now. Sorts are faster in memory, and sums streamed."""
    if job.source.frame is None:
        return query
    return query.collect(engine="in-memory" if sorts else "streaming")


def _assembled(job: Job, columns: Schema, table: Callable[[_Branch], pl.LazyFrame]) -> pl.LazyFrame:
    """Put together the tables of all slices and models, in the order of every result."""
    schema, result = job.result_schemas(columns)
    raw = job.layout.select(job.source.plain_scan())
    slices = []
    for position, name in enumerate(job.slices):
        keys, models = job.keys_of(name), []
        for index, model in enumerate(job.rules.scores):
            labels = {"slice": pl.lit(name)}
            if not job.long:
                labels["model"] = pl.lit(model)
            for branch in _branches(job, raw, keys, index, position):
                models.append(table(branch).with_columns(**labels))
        segments = pl.concat(models)
        if keys:
            segments = segments.sort(keys, nulls_last=True, maintain_order=True)
        present = {*keys, *columns, "slice", "model", "dropped"}
        slices.append(
            segments.select(
                (pl.col(column) if column in present else pl.lit(None).alias(column)).cast(dtype)
                for column, dtype in schema.items()
            )
        )
    query = pl.concat(slices)
    for verdict in _whole_table_checks(job, raw):
        joined = query.join(verdict, how="cross", maintain_order="left")
        query = joined.filter("passes").drop("passes")
    return query.select(
        pl.col(internal).alias(shown) for internal, shown in zip(schema, result, strict=True)
    )


def _inputs(job: Job, index: int) -> Inputs:
    def given(internal: str) -> Given:
        return Given(job.layout.names[internal], pl.col(internal), job.layout.dtypes[internal])

    weight = None if job.rules.weight is None else given("weight")
    return Inputs(job.rules, given(f"score{index}"), given("label"), weight)


def _branches(
    job: Job, frame: pl.LazyFrame, keys: list[str], index: int, slice_position: int
) -> Iterator[_Branch]:
    rules, inputs = job.rules, _inputs(job, index)
    frame, threshold = _with_thresholds(job, frame, rules.scores[index], slice_position)
    is_lower = direction(rules, rules.scores[index], long=job.long)
    if isinstance(is_lower, pl.Expr):
        directions = {False: frame.filter(~is_lower), True: frame.filter(is_lower)}
    else:
        directions = {is_lower: frame}

    for lower_is_positive, unchecked in directions.items():
        rows = scored(inputs, threshold, lower_is_positive=lower_is_positive)
        faults = [*row_checks(inputs), *_threshold_checks(rules, rows, threshold)]
        # The optimiser prunes a column that is not selected, but never a filter.
        checked = unchecked.filter(passes(faults))
        dtype = vectors.element_dtype(job.layout.dtypes[f"score{index}"])
        yield _Branch(checked, keys, rows, dtype)


def _dropped(rules: Rules, rows: Scored) -> dict[str, pl.Expr]:
    """The aggregation `dropped`, if the table has that column."""
    if rules.missing != "drop":
        return {}
    is_dropped = rows.row.label.is_null()
    if rows.weight is None or not rules.frequency:
        return {"dropped": count(is_dropped)}
    # A row whose own weight is missing is at least one case.
    cases = rows.weight.fill_nan(None).fill_null(1.0)
    return {"dropped": (is_dropped * cases).sum().round()}


def _with_thresholds(
    job: Job, frame: pl.LazyFrame, model: str, slice_position: int
) -> tuple[pl.LazyFrame, float | pl.Expr]:
    """The rows, and their threshold. Where each row has its own, that is null if it has none."""
    rules = job.rules
    if not rules.selects:
        return frame, 0.0
    if not rules.threshold_tables:
        return frame, threshold_of(rules, model, long=job.long)
    table = rules.threshold_tables[slice_position if len(rules.threshold_tables) > 1 else 0]
    by_segment = pl.lit(table.by_segment(model, None).implode()).first()
    numbered = table.numbered(frame, "segment")
    return numbered.with_columns(threshold=by_segment.list.get("segment")), pl.col("threshold")


def _threshold_checks(rules: Rules, rows: Scored, threshold: float | pl.Expr) -> Iterator[Check]:
    if isinstance(threshold, pl.Expr):
        yield Check(
            threshold.is_null() & rows.row.label.is_not_null(),
            "`threshold` has no threshold for one of the segments or models. Add one, or filter "
            "those rows out of the data.",
        )
    if rules.cutoff_for is not None:
        yield Check(
            ~rows.row.cutoff.is_between(0, 1, closed="left"),
            f"{rules.cutoff_for} needs the chance of a positive at `threshold` to be at least 0 "
            "and below 1. Use probabilities and such a threshold.",
        )


def _whole_table_checks(job: Job, raw: pl.LazyFrame) -> Iterator[pl.LazyFrame]:
    """Queries of one value, `passes`, which fail on a fault that no single row shows."""
    rules = job.rules
    faults = list(label_checks(_inputs(job, 0)))
    if job.long and isinstance(rules.lower_is_positive, frozenset):
        faults += [
            Check(
                (pl.len() > 0) & ~MODEL_NAME.eq(name).any(),
                f"There is no model for `lower_is_positive` called {name!r}. Correct the name.",
            )
            for name in sorted(rules.lower_is_positive)
        ]
    if faults:
        yield raw.select(passes=passes(faults))
    models = range(len(rules.scores))
    if faults := [fault for index in models for fault in score_checks(_inputs(job, index))]:
        verdicts = by_group(
            raw, ["model"] if job.long else [], [Stage(values={"passes": passes(faults)})]
        )
        yield verdicts.select(pl.col("passes").all())
