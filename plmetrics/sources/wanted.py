"""Which of a source's columns a call needs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from plmetrics.errors import InputError, unknown
from plmetrics.inputs.values import column
from plmetrics.sources.storage import reason_of

Schema = Mapping[str, pl.DataType]


@dataclass(frozen=True)
class Wanted:
    """The expressions that will be run on a source, and what some of its columns are for."""

    exprs: Sequence[pl.Expr]
    keys: Collection[str] = ()
    numbers: Collection[str] = ()

    @cached_property
    def _inputs(self) -> list[str | pl.Expr]:
        return [leaf for expr in self.exprs for leaf in _leaves(expr)]

    @cached_property
    def names(self) -> list[str]:
        """The columns that are named."""
        return list(dict.fromkeys(own for own in self._inputs if isinstance(own, str)))

    @property
    def selectors(self) -> list[pl.Expr]:
        """The selectors that pick other columns."""
        return [own for own in self._inputs if not isinstance(own, str)]

    def used_as_is(self, name: str) -> bool:
        """Whether no selector can see a column's dtype, and nothing is computed from it."""
        uses = [expr for expr in self.exprs if name in Wanted([expr]).names]
        return not self.selectors and all(plain_name(expr) == name for expr in uses)

    def check(self, columns: Collection[str]) -> None:
        """Refuse a name that is not among the columns."""
        if absent := [name for name in self.names if name not in columns]:
            raise unknown("column", absent[0], columns)

    def among(self, schema: Schema) -> list[str]:
        """The columns of a schema that are needed, in its order."""
        picks = [resolve(selector, schema) for selector in self.selectors]
        # Constants alone still need the rows.
        needed = {*self.names}.union(*picks) or {*list(schema)[:1]}
        kept = {name: dtype for name, dtype in schema.items() if name in needed}
        try:
            same = picks == [resolve(selector, kept) for selector in self.selectors]
        except InputError:
            same = False
        # A selector that goes by position needs every column in its place.
        return list(kept if same else schema)


def plain_name(expr: pl.Expr) -> str | None:
    """The name of the one column that an expression is, if it is no more than that or an alias."""
    expr = expr.meta.undo_aliases()
    name = expr.meta.output_name(raise_if_undetermined=False)
    if name is None:
        return None
    return name if expr.meta.is_column() or expr.meta.eq(column(name)) else None


def resolve(expr: pl.Expr, schema: Schema) -> pl.Schema:
    """The columns that an expression gives."""
    try:
        return pl.LazyFrame(schema=schema).select(expr).collect_schema()
    except pl.exceptions.PolarsError as error:
        problem = f"{reason_of(error)}. Correct the expression."
        if "date/datetime/time' to a string" in problem:
            problem = "it compares a date with text. In SQL, write DATE '2024-01-31'."
        raise InputError(f"Cannot compute {expr}: {problem}") from None


def _leaves(expr: pl.Expr) -> Sequence[str | pl.Expr]:
    """The names and selectors that an expression reads."""
    if (name := plain_name(expr)) is not None:
        return [name]
    if not expr.meta.has_multiple_outputs() and "cs." not in str(expr):
        return expr.meta.root_names()
    if expr.meta.is_column_selection():
        return [expr]
    try:
        return [leaf for inner in expr.meta.pop() for leaf in _leaves(inner)]
    except pl.exceptions.PolarsError:
        return [pl.all()]
