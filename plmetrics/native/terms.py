"""The stages that reduce the metrics' terms over each group."""

from collections.abc import Mapping, Sequence

import polars as pl

from plmetrics.errors import InputError
from plmetrics.metrics.definition import CLASSES, Metric, N, P, RowTerm, StepTerm, terms_of
from plmetrics.native.counts import count_table, preceded_by
from plmetrics.native.rows import Scored
from plmetrics.native.stages import Stage, with_aggregations


def term_stages(
    rows: Scored, metrics: Sequence[Metric], more: Mapping[str, pl.Expr]
) -> list[Stage]:
    """A plan that gives what the metrics' values read, and `more` aggregations of the rows."""
    for metric in metrics:
        if metric.is_fitted:
            raise InputError(
                f"The metric {metric.name!r} is fitted by iteration, which one Polars plan cannot "
                "do. Leave out the metric or `native`."
            )
    sums = {term.name: row_sum(term, rows) for term in row_terms(metrics)} | {**more}
    step_terms = terms_of(metrics, StepTerm)
    if not step_terms:
        return [Stage(values=sums)]
    totals = {"P": P, "N": N}
    reduced = Stage(values=totals | {term.name: _reduced(term) for term in step_terms})
    other_sums = {name: total for name, total in sums.items() if name not in totals}
    return with_aggregations([*count_table(rows), reduced], other_sums)


def row_terms(metrics: Sequence[Metric]) -> list[RowTerm]:
    """The sums over rows that the metrics' values read, with `P` and `N` last."""
    read = {name for metric in metrics for name in metric.reads}
    others = [term for term in terms_of(metrics, RowTerm) if term not in CLASSES]
    return [term for term in (*others, *CLASSES) if term.name in read]


def row_sum(term: RowTerm, rows: Scored) -> pl.Expr:
    """The weighted sum of a term over the rows that are not dropped."""
    value = term.of(rows.row)
    if rows.weight is not None:
        value *= rows.weight
    elif term.is_condition:
        return count(value).cast(pl.Float64)
    if term.bins is None:
        return value.sum()
    # With the rows in the order of their bins, a bin's sum is how far the running sum rises in it.
    bins = _equal_bin(rows.row.probability, term.bins)
    last_rows = bins.sort().rle().struct.field("len").cum_sum() - 1
    running = value.fill_null(0.0).sort_by(bins).cum_sum().gather(last_rows)
    return preceded_by(0.0, running).diff().abs().sum()


def count(condition: pl.Expr) -> pl.Expr:
    """How many rows meet a condition. Polars sums Booleans in 32 bits, which would wrap around."""
    return condition.cast(pl.Int64).sum()


def _equal_bin(probability: pl.Expr, bins: int) -> pl.Expr:
    """The bin of a probability among equal bins, each of which includes its lower edge."""
    edges = pl.lit([index / bins for index in range(bins)], pl.List(pl.Float64))
    # The product errs upwards, if at all, and the true edge then corrects it.
    guess = (probability * (bins * (1 + 1e-15))).clip(0, bins - 1).cast(pl.Int32, strict=False)
    return guess - (probability < edges.list.get(guess))


def _reduced(term: StepTerm) -> pl.Expr:
    """A term over the steps, where 0/0 counts as 0, as does a table with no steps."""
    steps = term.expr.fill_nan(0.0)
    return steps.sum() if term.reduce == "sum" else steps.max().fill_null(0.0)
