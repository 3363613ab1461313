"""Which columns play which role in a call, checked against the schema of its data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import polars as pl

from plmetrics.errors import InputError, listing
from plmetrics.inputs.values import column
from plmetrics.sources.wanted import resolve

Column = str | pl.Expr
Columns = Column | Iterable[Column]

MOST_SLICES = 10_000
MOST_COLUMNS = 100_000


def _listed(keyword: str, given: object, most: int) -> list[object]:
    """One item or many as a list. An iterable past the limit is refused before its end."""
    if not isinstance(given, Iterable) or isinstance(given, str | pl.Expr | pl.Series):
        return [given]
    items = list(islice(given, most + 1))
    if len(items) > most:
        raise InputError(
            f"`{keyword}` has more than {most:,} entries, which is the limit. Divide them among "
            "several calls."
        )
    return items


def as_exprs(keyword: str, given: object) -> list[pl.Expr]:
    """Turn a name, an expression or a list of them into expressions."""
    exprs = []
    for item in () if given is None else _listed(keyword, given, MOST_COLUMNS):
        if not isinstance(item, str | pl.Expr):
            raise InputError(
                f"`{keyword}` has a {type(item).__name__}. Use a column name or an expression. "
                "To evaluate arrays, put them in a dict as `data`, and give their names."
            )
        exprs.append(column(item) if isinstance(item, str) else item)
    return exprs


def as_slices(keyword: str, given: Column | Iterable[Columns]) -> list[list[pl.Expr]]:
    """Turn a list of groupings into lists of expressions."""
    slices = [as_exprs(keyword, grouping) for grouping in _listed(keyword, given, MOST_SLICES)]
    if not slices:
        raise InputError(f"`{keyword}` is empty. Give at least one grouping, such as ['sex'].")
    return slices


class _Output(NamedTuple):
    """A column that one of the user's expressions gives."""

    name: str
    dtype: pl.DataType
    found_as: str  # Its name in the rows, once the computed columns have been added to them.


class _Key(NamedTuple):
    internal: str
    expr: pl.Expr


@dataclass
class Layout:
    """Gives columns internal names, so that no name of the user's can clash with one of ours.

    The names are `score0`, `score1`..., `key0`..., `feature0`..., `model` for the key that names
    the models in long format, and the name of its role for any other column.
    """

    source: Mapping[str, pl.DataType]
    exprs: list[pl.Expr] = field(default_factory=list)
    # By internal name: the user's name, and the dtype.
    names: dict[str, str] = field(default_factory=dict)
    dtypes: dict[str, pl.DataType] = field(default_factory=dict)
    # Expressions that are more than a column's name, and then each internal column.
    _computed: list[pl.Expr] = field(default_factory=list)
    _columns: list[pl.Expr] = field(default_factory=list)
    _keys: dict[str, _Key] = field(default_factory=dict)

    def select(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Compute the columns, under their internal names."""
        # Unlike `select`, this gives a constant such as `pl.lit(1)` the height of the data.
        return (rows.with_columns(self._computed) if self._computed else rows).select(self._columns)

    def one(self, role: str, exprs: Sequence[pl.Expr], keyword: str) -> str:
        """Add the single column of a role, and give the user's name for it."""
        outputs = [output for expr in exprs for output in self._outputs(expr)]
        if len(outputs) != 1:
            raise InputError(f"`{keyword}` gives {len(outputs)} columns. Name exactly one.")
        self._add(role, outputs[0])
        return outputs[0].name

    def several(self, role: str, exprs: Sequence[pl.Expr]) -> dict[str, str]:
        """Add the columns of `scores` or `features`, and give the user's names by ours."""
        outputs = [output for expr in exprs for output in self._outputs(expr)]
        names = [output.name for output in outputs]
        if not names:
            raise InputError(f"`{role}` matches no column. Choose from {listing(self.source, 40)}.")
        if len(set(names)) < len(names):
            raise InputError(
                f"`{role}` repeats a name: {listing(names, 40)}. Give each column another alias."
            )
        singular = role.removesuffix("s")
        return {
            self._add(f"{singular}{index}", output): output.name
            for index, output in enumerate(outputs)
        }

    def keys(self, exprs: Sequence[pl.Expr], *, long: bool = False) -> list[str]:
        """Add segment keys, and give their internal names. If `long`, `model` keeps its name."""
        keys = [self._key(expr, out, long=long) for expr in exprs for out in self._outputs(expr)]
        return list(dict.fromkeys(keys))

    def is_plain_key(self, name: str) -> bool:
        """Whether the key of this name is a column of the source as it stands."""
        return self._keys[name].expr.meta.is_column()

    def _key(self, expr: pl.Expr, output: _Output, *, long: bool) -> str:
        """The internal name of a key, which is added unless an earlier grouping has it."""
        name = output.name
        if output.dtype == pl.Object:
            raise InputError(f"The key {name!r} has dtype Object. Cast it to plain values.")
        if expr.meta.is_column_selection():
            expr = column(name)
        if name not in self._keys:
            internal = "model" if long and name == "model" else f"key{len(self._keys)}"
            self._keys[name] = _Key(self._add(internal, output), expr)
        elif not self._keys[name].expr.meta.eq(expr):
            raise InputError(f"Two different keys are named {name!r}. Alias one of them.")
        return self._keys[name].internal

    def _outputs(self, expr: pl.Expr) -> list[_Output]:
        # A selector would make operators mean set operations.
        plain = expr.as_expr() if isinstance(expr, pl.selectors.Selector) else expr
        self.exprs.append(plain)
        if plain.meta.is_column():
            name = plain.meta.output_name()
            return [_Output(name, self.source[name], name)]
        prefix = f"plmetrics:{len(self._computed)}:"
        self._computed.append(plain.name.prefix(prefix))
        schema = resolve(plain, self.source)
        return [_Output(name, dtype, prefix + name) for name, dtype in schema.items()]

    def _add(self, internal: str, output: _Output) -> str:
        values, dtype = column(output.found_as), output.dtype
        # An Arrow extension type, such as a UUID, counts as the values that it stores.
        if isinstance(dtype, pl.BaseExtension):
            values = values.ext.storage()
            dtype = pl.Series(dtype=dtype.ext_storage()).dtype
        self.names[internal], self.dtypes[internal] = output.name, dtype
        self._columns.append(values.alias(internal))
        return internal
