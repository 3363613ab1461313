"""Making one model's columns of the checked rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from plmetrics.errors import InputError
from plmetrics.execution import queries
from plmetrics.inputs import classes, scores
from plmetrics.inputs.checks import cutoff_error
from plmetrics.inputs.threshold_table import CLASS, MODEL
from plmetrics.inputs.values import Rules
from plmetrics.inputs.vectors import element_dtype

# Gives an expression for the class of some number, or for None where there are no classes.
ForClass = Callable[[int | None], pl.Expr]


@dataclass(frozen=True)
class ModelScores:
    """One model's checked scores, with what is needed to read them."""

    values: pl.Series  # Numbers, or with classes an Array. Null where the row is dropped.
    name: str
    rules: Rules
    rows: pl.DataFrame  # The same rows, for their keys.
    segments: Sequence[pl.Series]  # Each row's segment in each of the threshold tables.

    def columns(self) -> dict[str, pl.Series]:
        """The `score`, and whichever of `selected`, `cutoff` and `probability` the metrics read."""
        rules, is_higher = self.rules, self._score.is_lower is False
        columns = {"score": self.values if is_higher else self._reversed()}
        if rules.probabilities_for is not None:
            if rules.classes is not None and is_higher:
                # `of_class` casts one class at a time, which spares a copy of all.
                columns["probability"] = self.values
            else:
                columns["probability"] = self._for_each_class(lambda _: self._score.probability())
        if rules.selects_best_class:
            columns["selected"] = self._in_best_class()
        elif rules.selects:
            columns["selected"] = self._for_each_threshold(self._score.selected)
        if rules.cutoff_for is not None:
            columns["cutoff"] = self._for_each_threshold(self._cutoff)
        return columns

    @property
    def _long(self) -> bool:
        return "model" in self.rows.columns

    @cached_property
    def _score(self) -> scores.Score:
        is_lower = scores.direction(self.rules, self.name, long=self._long)
        if isinstance(is_lower, pl.Expr):
            is_lower = pl.lit(self.rows.select(is_lower).to_series())
        return scores.Score(pl.col("score"), element_dtype(self.values.dtype), is_lower)

    def _for_each_class(self, expr_for: ForClass) -> pl.Series:
        """Compute an expression over `score`, which with classes is done for each class."""

        def computed(score: pl.Series, number: int | None) -> pl.Series:
            return queries.select(score.to_frame("score"), [expr_for(number)]).to_series()

        if self.rules.classes is None:
            return computed(self.values, None)
        numbers = range(len(self.rules.classes))
        return classes.packed([computed(classes.element(self.values, n), n) for n in numbers])

    def _for_each_threshold(self, expr_for: Callable[[float | pl.Expr], pl.Expr]) -> pl.Series:
        """Compute an expression over the threshold, of which each slice may have a table."""
        if not self.segments:
            threshold = scores.threshold_of(self.rules, self.name, long=self._long)
            if isinstance(threshold, pl.Expr):
                threshold = pl.lit(self.rows.select(threshold).to_series())
            return self._for_each_class(lambda _: expr_for(threshold))

        def from_table(table: int) -> pl.Series:
            return self._for_each_class(lambda number: expr_for(self._looked_up(table, number)))

        columns = [from_table(table) for table in range(len(self.segments))]
        return columns[0] if len(columns) == 1 else classes.packed(columns)

    def _looked_up(self, table_number: int, class_number: int | None) -> pl.Expr:
        """Each row's threshold in one of the tables."""
        table, names = self.rules.threshold_tables[table_number], self.rules.classes
        thresholds = table.by_segment(self.name, class_number).gather(self.segments[table_number])
        lacking = thresholds.is_null() & self.values.is_not_null()
        if lacking.any():
            class_name = None if names is None else names[class_number or 0]
            raise table.lacking(self.rows.filter(lacking)[0], {MODEL: self.name, CLASS: class_name})
        return pl.lit(thresholds)

    def _cutoff(self, threshold: float | pl.Expr) -> pl.Expr:
        cutoff = self._score.cutoff(threshold)
        outside = pl.when(~cutoff.is_between(0, 1, closed="left")).then(threshold).drop_nulls()
        if len(found := pl.select(outside).to_series()):
            raise cutoff_error(self.rules, found[0])
        # The condition gives a constant the height of the rows.
        return pl.when(self._score.value.is_not_null()).then(cutoff)

    def _in_best_class(self) -> pl.Series:
        """For each class, whether it has the row's most positive score."""
        assert self.rules.classes is not None
        if isinstance(self._score.is_lower, bool):
            best = classes.best_class(self.values, lowest=self._score.is_lower)
        else:
            lowest = pl.lit(classes.best_class(self.values, lowest=True))
            highest = pl.lit(classes.best_class(self.values, lowest=False))
            best = pl.select(self._score.either(lowest, highest)).to_series()
        return classes.packed([best == number for number in range(len(self.rules.classes))])

    def _reversed(self) -> pl.Series:
        """The score that is ranked, where on some or all rows lower means more positive."""
        score, extremes = self._score, self.rules.score_extremes.get(self.name)
        if extremes is None and scores.is_long_integer(score.dtype):
            extremes = extremes_of(self.values)
        if scores.signed_dtype(score.dtype, extremes) is not None:
            reverse = score.ranked(extremes)
        elif self.rules.shows_scores:
            raise InputError(
                f"The score column {self.name!r} has integers of 2^127 or more in size, whose "
                "thresholds cannot be shown with `lower_is_positive`. Scale them down."
            )
        else:
            # No dtype holds their negatives, but flipping every bit reverses their order too.
            reverse = score.either(~score.value, score.value)
        ranked = self._for_each_class(lambda _: reverse)
        if self.rules.classes is None or not self.values.has_nulls():
            return ranked
        # A dropped row must be null as a whole, and not only in each of its classes.
        return pl.select(pl.when(self.values.is_not_null()).then(ranked)).to_series()


def extremes_of(values: pl.Series) -> scores.Extremes:
    """The least and the greatest of some integers and 0."""
    flat = classes.flattened(values) if values.dtype.is_nested() else values
    least, greatest = flat.to_frame().select(a=pl.first().min(), b=pl.first().max()).row(0)
    return min(least or 0, 0), max(greatest or 0, 0)
