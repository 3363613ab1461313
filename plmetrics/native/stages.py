"""Running a plan of stages on each group of a LazyFrame, or inside one expression.

The first stage reads a group's rows, and the others read what earlier stages gave.

Stages are kept apart for two reasons. What one gives is computed once, however often it is read.
And Polars' elimination of common subexpressions can drop the sort from a `filter().sort()` that
one `select` uses twice, which would silently give wrong values.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl


@dataclass(frozen=True)
class Stage:
    """Expressions within a group, by the names under which later stages read them."""

    columns: Mapping[str, pl.Expr] = field(default_factory=dict)  # Each of any length.
    values: Mapping[str, pl.Expr] = field(default_factory=dict)  # Each one for the group.

    @property
    def reads(self) -> set[str]:
        """The names that the expressions read."""
        exprs = [*self.columns.values(), *self.values.values()]
        return {name for expr in exprs for name in expr.meta.root_names()}


def with_aggregations(stages: Sequence[Stage], aggregations: Mapping[str, pl.Expr]) -> list[Stage]:
    """A plan whose last stage also gives some aggregations of the rows."""
    first, *between, last = stages
    # On the way they go by other names, since the count table has a `tp` and an `fp` of its own.
    taken = {f"rows:{name}": expr for name, expr in aggregations.items()}
    given = {name: pl.col(f"rows:{name}") for name in aggregations}
    return [
        replace(first, values={**first.values, **taken}),
        *between,
        replace(last, values={**last.values, **given}),
    ]


def by_group(rows: pl.LazyFrame, keys: Sequence[str], stages: Sequence[Stage]) -> pl.LazyFrame:
    """A row for each group, with its keys and what the last stage gives. Columns become lists."""
    for aggregations in _aggregations(stages, pl.col):
        rows = rows.group_by(keys).agg(aggregations) if keys else rows.select(aggregations)
    return rows


def as_struct(stages: Sequence[Stage]) -> pl.Expr:
    """An aggregation that gives a struct of what the last stage gives. Columns become lists."""
    first, *later = _aggregations(stages, pl.element().struct.field)
    result = pl.struct(first)
    for aggregations in later:
        # A list of one struct is a group of one row, as a later stage gets from `by_group`.
        result = pl.list(result).list.agg(pl.struct(aggregations))
    # Without a last reduction, the streaming engine would repeat a group's lists for each row of a
    # `with_columns`, and run the later stages on every copy.
    return result.first()


def substitute(expr: pl.Expr, columns: Mapping[str, pl.Expr]) -> pl.Expr:
    """Put other expressions in the place of some of the columns that an expression reads.

    This lets a metric's definition, which names columns, read lists and struct fields as well.
    Polars has no call for it, but a serialised expression holds its parts serialised. A
    replacement must not read any of the other replaced columns.
    """
    serialised = expr.meta.serialize()
    for name in columns.keys() & expr.meta.root_names():
        column, replacement = pl.col(name).meta.serialize(), columns[name].meta.serialize()
        serialised = serialised.replace(column, replacement)
    return pl.Expr.deserialize(serialised)


def _aggregations(
    stages: Sequence[Stage], stored: Callable[[str], pl.Expr]
) -> Iterator[list[pl.Expr]]:
    """Turn each stage into aggregations of the one row per group that the stage before left."""
    readers: dict[str, pl.Expr] = {}
    for index, stage in enumerate(stages):
        read_later = {name for later in stages[index + 1 :] for name in later.reads}
        made = {name: column.implode() for name, column in stage.columns.items()} | {**stage.values}
        if readers:
            made = {name: substitute(expr, readers) for name, expr in made.items()}
        passed_on = {name: stored(name).first() for name in readers if name in read_later}
        yield [expr.alias(name) for name, expr in (passed_on | made).items()]
        readers |= {name: stored(name).explode(empty_as_null=False) for name in stage.columns}
        readers |= {name: stored(name).first() for name in stage.values}
