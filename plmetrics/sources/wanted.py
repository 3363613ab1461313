"""Which of a source's columns a call needs, and what for."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from plmetrics.errors import InputError, unknown
from plmetrics.inputs.values import column
from plmetrics.sources.storage import reason_of

Schema = Mapping[str, pl.DataType]


@dataclass(frozen=True)
class Wanted:
    """The expressions that will be run on a source, and the roles of some columns by name.

    The roles say how to read text, which has no dtypes.
    """

    exprs: Sequence[pl.Expr]
    keys: Collection[str] = ()  # Two spellings are two values.
    numbers: Collection[str] = ()
    labels: Collection[str] = ()
    pos_label: Any = None
    segments: Collection[str] = ()  # The keys that name rows of the result.
    times: Collection[str] = ()  # The keys whose order matters.
    texts: Collection[str] = ()  # The keys that stay text, whatever they look like.
    # Whether a name may be absent, because the other side of a join can have it.
    optional: bool = False

    @cached_property
    def _inputs(self) -> list[str | pl.Expr]:
        return [leaf for expr in self.exprs for leaf in _leaves(expr)]

    @cached_property
    def names(self) -> list[str]:
        """The columns that are named."""
        return list(dict.fromkeys(leaf for leaf in self._inputs if isinstance(leaf, str)))

    @cached_property
    def selectors(self) -> list[pl.Expr]:
        """The selectors that pick other columns."""
        return [leaf for leaf in self._inputs if not isinstance(leaf, str)]

    def operations_on(self, name: str) -> list[pl.Expr]:
        """The expressions that compute something directly from a column."""
        return [
            node
            for expr in self.exprs
            if plain_name(expr) is None
            for node in _nodes(expr)
            if plain_name(node) is None and name in map(plain_name, _arguments(node))
        ]

    def check(self, columns: Collection[str]) -> None:
        """Refuse a name that is not among the columns."""
        absent = [name for name in self.names if name not in columns]
        if absent and not self.optional:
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

    def possible_among(self, names: Collection[str]) -> list[str]:
        """The columns that may be needed, whichever dtypes their text turns out to have."""
        needed = set(self.names)
        dtypes = (pl.String(), pl.Int64(), pl.Float64(), pl.Boolean(), pl.Date(), pl.Datetime())
        for selector in self.selectors:
            for dtype in dtypes:
                with suppress(InputError):
                    needed.update(resolve(selector, dict.fromkeys(names, dtype)))
        return [name for name in names if name in needed] if needed else [*names][:1]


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
        return _output_schema(expr, schema)
    except pl.exceptions.PolarsError as error:
        problem = f"{reason_of(error)}. Correct the expression."
    if any(_compares_date_with_text(node, schema) for node in _nodes(expr)):
        problem = "it compares a date with text. Use a date, or in SQL write DATE '2024-01-31'."
    raise InputError(f"Cannot compute {expr}: {problem}")


def reads_only(expr: pl.Expr, columns: Collection[str]) -> bool:
    """Whether an expression reads some of these columns, and no other."""
    read = Wanted([expr])
    return bool(read.names) and not read.selectors and all(name in columns for name in read.names)


def _output_schema(expr: pl.Expr, schema: Schema) -> pl.Schema:
    return pl.LazyFrame(schema=schema).select(expr).collect_schema()


def _compares_date_with_text(expr: pl.Expr, schema: Schema) -> bool:
    try:
        dtypes = [_output_schema(part, schema).dtypes()[0] for part in _arguments(expr)]
    except (pl.exceptions.PolarsError, IndexError):
        return False
    return pl.String() in dtypes and any(dtype.is_temporal() for dtype in dtypes)


def _arguments(expr: pl.Expr) -> list[pl.Expr]:
    try:
        return expr.meta.pop()
    except pl.exceptions.PolarsError:
        return []


def _nodes(expr: pl.Expr) -> Iterator[pl.Expr]:
    """An expression and all the expressions within it."""
    pending = [expr]
    while pending:
        yield (node := pending.pop())
        pending += _arguments(node)


def _leaves(expr: pl.Expr) -> Sequence[str | pl.Expr]:
    """The names and selectors that an expression reads."""
    if (name := plain_name(expr)) is not None:
        return [name]
    selections = [node for node in _nodes(expr) if node.meta.is_column_selection()]
    return [*expr.meta.root_names(), *(plain_name(node) or node for node in selections)]
