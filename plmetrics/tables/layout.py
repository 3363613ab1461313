"""Which columns play which role in a call, checked against the schema of its data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from plmetrics.errors import InputError, listing
from plmetrics.inputs.values import column
from plmetrics.sources.wanted import resolve

Column = str | pl.Expr
Columns = Column | Iterable[Column]


def _listed(given: object) -> Iterable[object]:
    if isinstance(given, Iterable) and not isinstance(given, str | pl.Expr | pl.Series):
        return given
    return [given]


def as_exprs(keyword: str, given: object) -> list[pl.Expr]:
    """Turn a name, an expression or a list of them into expressions."""
    exprs = []
    for item in () if given is None else _listed(given):
        if not isinstance(item, str | pl.Expr):
            raise InputError(
                f"`{keyword}` has a {type(item).__name__}. Use a column name or an expression."
            )
        exprs.append(column(item) if isinstance(item, str) else item)
    return exprs


def as_slices(keyword: str, given: Column | Iterable[Columns]) -> list[list[pl.Expr]]:
    """Turn a list of groupings into lists of expressions."""
    slices = [as_exprs(keyword, own) for own in _listed(given)]
    if not slices:
        raise InputError(f"`{keyword}` is empty. Give at least one grouping, such as ['sex'].")
    return slices


@dataclass
class Layout:
    """Gives columns internal names, so that no name of the user's can clash with one of ours."""

    source: Mapping[str, pl.DataType]
    exprs: list[pl.Expr] = field(default_factory=list)
    # By internal name: the user's name, and the dtype.
    names: dict[str, str] = field(default_factory=dict)
    dtypes: dict[str, pl.DataType] = field(default_factory=dict)
    # Expressions that are more than a column's name, and then each internal column.
    _computed: list[pl.Expr] = field(default_factory=list)
    _columns: list[pl.Expr] = field(default_factory=list)
    _keys: dict[str, tuple[str, pl.Expr]] = field(default_factory=dict)

    def select(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Compute the columns, under their internal names."""
        # Unlike `select`, this gives a constant such as `pl.lit(1)` the height of the data.
        return (rows.with_columns(self._computed) if self._computed else rows).select(self._columns)

    def _outputs(self, expr: pl.Expr) -> Iterable[tuple[str, pl.DataType, str]]:
        """For each column that an expression gives: its name, its dtype and where it is found."""
        # A selector would make operators mean set operations.
        plain = expr.as_expr() if isinstance(expr, pl.selectors.Selector) else expr
        self.exprs.append(plain)
        if plain.meta.is_column():
            name = plain.meta.output_name()
            return [(name, self.source[name], name)]
        prefix = f"plmetrics:{len(self._computed)}:"
        self._computed.append(plain.name.prefix(prefix))
        return [(name, dtype, prefix + name) for name, dtype in resolve(plain, self.source).items()]

    def _add(self, internal: str, name: str, dtype: pl.DataType, found: str) -> str:
        own = column(found)
        # An Arrow extension type, such as a UUID, counts as the values that it stores.
        if isinstance(dtype, pl.BaseExtension):
            own = own.ext.storage()
            dtype = pl.Series(dtype=dtype.ext_storage()).dtype
        self.names[internal], self.dtypes[internal] = name, dtype
        self._columns.append(own.alias(internal))
        return internal

    def one(self, role: str, exprs: Sequence[pl.Expr]) -> str:
        """Add the single column of a role, and give the user's name for it."""
        outputs = [output for expr in exprs for output in self._outputs(expr)]
        if len(outputs) != 1:
            raise InputError(f"`{role}` gives {len(outputs)} columns. Name exactly one.")
        return self.names[self._add(role, *outputs[0])]

    def scores(self, exprs: Sequence[pl.Expr]) -> tuple[str, ...]:
        """Add the score columns, and give the models' names."""
        outputs = [output for expr in exprs for output in self._outputs(expr)]
        names = tuple(name for name, _, _ in outputs)
        if not names:
            raise InputError(f"`scores` matches no column. Choose from {listing(self.source, 40)}.")
        if len(set(names)) < len(names):
            raise InputError(
                f"`scores` repeats a name: {listing(names, 40)}. Give each model its own."
            )
        for index, output in enumerate(outputs):
            self._add(f"score{index}", *output)
        return names

    def keys(self, exprs: Sequence[pl.Expr], *, long: bool = False) -> list[str]:
        """Add segment keys, and give their internal names. If `long`, `model` keeps its name."""
        internal = []
        for expr in exprs:
            for name, dtype, found in self._outputs(expr):
                if dtype == pl.Object:
                    raise InputError(f"The key {name!r} has dtype Object. Cast it to plain values.")
                own = column(name) if expr.meta.is_column_selection() else expr
                if name not in self._keys:
                    key = "model" if long and name == "model" else f"key{len(self._keys)}"
                    self._keys[name] = (self._add(key, name, dtype, found), own)
                elif not self._keys[name][1].meta.eq(own):
                    raise InputError(f"Two different keys are named {name!r}. Alias one of them.")
                internal.append(self._keys[name][0])
        return list(dict.fromkeys(internal))
