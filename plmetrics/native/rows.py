"""One model's rows, as the expressions that the plan reads.

A verb knows the dtypes of its columns. A native expression does not, since asking for them takes a
Python callback, so each rule here also has a form that works on any dtype.
"""

from dataclasses import dataclass, replace
from functools import reduce
from numbers import Number
from operator import or_

import polars as pl

from plmetrics.inputs import scores, values
from plmetrics.inputs.values import Rules
from plmetrics.metrics.definition import Row


@dataclass(frozen=True)
class Given:
    """A column as the user gave it, with the name that messages call it by."""

    name: str
    expr: pl.Expr
    dtype: pl.DataType | None = None

    @property
    def number(self) -> pl.Expr:
        """The values as Float64. Any that are not numbers are left for a check to refuse."""
        return self.expr.cast(pl.Float64, strict=False)


@dataclass(frozen=True)
class Inputs:
    """The columns of one model, and the rules for their values."""

    rules: Rules
    score: Given
    label: Given
    weight: Given | None = None

    @property
    def by_role(self) -> dict[str, Given]:
        """The columns that are there."""
        columns = {"score": self.score, "label": self.label}
        return columns if self.weight is None else columns | {"weight": self.weight}

    def reading(self, exprs: dict[str, pl.Expr]) -> "Inputs":
        """The same columns, read through other expressions."""
        score, label, *weight = (
            replace(column, expr=exprs[role]) for role, column in self.by_role.items()
        )
        return Inputs(self.rules, score, label, *weight)

    def broadcast(self) -> "Inputs":
        """The inputs with a constant, such as a weight of `pl.lit(2)`, repeated for each row."""
        exprs = {role: column.expr for role, column in self.by_role.items()}
        if all(expr.meta.root_names() for expr in exprs.values()):
            return self
        rows = pl.struct(expr.alias(role) for role, expr in exprs.items())
        return self.reading({role: rows.struct.field(role) for role in exprs})

    def with_plain_score(self) -> "Inputs":
        """The inputs with one number in the place of a pair of scores."""
        if self.score.dtype is None:
            return self
        score, dtype = scores.positive_element(self.rules, self.score.expr, self.score.dtype)
        return replace(self, score=Given(self.score.name, score, dtype))

    def is_missing(self, role: str) -> pl.Expr:
        """Whether a column's value is null or NaN."""
        column = self.by_role[role]
        if column.dtype is not None:
            return values.is_missing(column.expr, column.dtype)
        if role == "label" and not isinstance(self.rules.pos_label, Number | None):
            return column.expr.is_null()
        return column.expr.is_null() | column.number.is_nan().fill_null(value=False)

    @property
    def is_positive(self) -> pl.Expr:
        """Whether the label is the positive one."""
        label, pos_label = self.label, self.rules.pos_label
        if label.dtype is not None:
            return values.is_positive(self.rules, label.expr, label.dtype).cast(pl.Boolean)
        return label.number == 1 if pos_label is None else label.expr == pl.lit(pos_label)


@dataclass(frozen=True)
class Scored:
    """One model's checked rows. All of `row` is null where a row is dropped."""

    score: pl.Expr
    row: Row
    weight: pl.Expr | None
    descending: bool  # Whether higher scores are more positive.


def scored(inputs: Inputs, threshold: float | pl.Expr, *, lower_is_positive: bool) -> Scored:
    """Read the inputs as metrics do, with one threshold or one for each row."""
    inputs = inputs.with_plain_score()
    score, dtype = inputs.score.expr, inputs.score.dtype
    if dtype is None:
        selected = _reaches(score, threshold, lower_is_positive=lower_is_positive)
    else:
        selected = scores.is_selected(score, dtype, threshold, lower_is_positive=lower_is_positive)
        score = values.as_number(score, dtype)
    as_float = scores.Score(inputs.score.number, pl.Float64(), lower_is_positive)
    row = Row(inputs.is_positive, as_float.probability(), selected, as_float.cutoff(threshold))
    if inputs.rules.missing == "drop":
        is_dropped = reduce(or_, map(inputs.is_missing, inputs.by_role))
        row = Row(*(pl.when(~is_dropped).then(value) for value in row))
    weight = None if inputs.weight is None else inputs.weight.number
    return Scored(score, row, weight, descending=not lower_is_positive)


def _reaches(score: pl.Expr, threshold: float | pl.Expr, *, lower_is_positive: bool) -> pl.Expr:
    """The rule of `is_selected` on any dtype: Polars rounds a plain number to a float's dtype."""
    if isinstance(threshold, float) and 2**53 <= abs(threshold) < 2**64:
        # Beside a float, integers this large would be rounded.
        threshold = int(threshold)
    return score <= threshold if lower_is_positive else score >= threshold
