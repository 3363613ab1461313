"""Left-joining a second source, such as labels that arrive later."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import polars as pl

from plmetrics.errors import InputError, listing, unknown
from plmetrics.execution.chunks import Chunks
from plmetrics.inputs.values import column
from plmetrics.sources.opened import Source
from plmetrics.sources.storage import without_secrets
from plmetrics.sources.wanted import Wanted
from plmetrics.sources.widening import common_dtype, widened

LEFT_SUFFIX, RIGHT_SUFFIX = "_left", "_right"
_IS_RIGHT = "plmetrics:is_right"


def wanted_of_side(wanted: Wanted, on: Sequence[str], suffix: str) -> Wanted:
    """What to ask of one side: the keys, and whichever of the other columns it has."""

    def with_bases(names: Collection[str]) -> set[str]:
        return {*names, *(name.removesuffix(suffix) for name in names)}

    exprs = [*wanted.exprs, *map(column, on)]
    for name in wanted.names:
        if name.endswith(suffix) and name != suffix:
            base = column(name.removesuffix(suffix))
            # What is computed from a column decides how its text is read.
            exprs.append(base.is_null() if wanted.operations_on(name) else base)
    return replace(
        wanted,
        exprs=exprs,
        keys={*with_bases(wanted.keys), *on},
        numbers=with_bases(wanted.numbers),
        labels=with_bases(wanted.labels),
        optional=True,
    )


def check_names(
    wanted: Wanted,
    on: Sequence[str],
    left: Source,
    right: Source,
    all_names: Callable[[], Collection[str]],
) -> None:
    """Refuse a column that neither side has, and a label, score or weight that both have."""
    known = {*left.schema, *right.schema}
    known |= {name + LEFT_SUFFIX for name in left.schema}
    known |= {name + RIGHT_SUFFIX for name in right.schema}
    for name in (*on, *wanted.names):
        if name not in known:
            raise unknown("column", name, sorted(all_names()))
    for name in (*wanted.labels, *wanted.numbers):
        if name in left.schema and name in right.schema and name not in on:
            raise InputError(
                f"Both the data and {_name_of(right)} have a column {name!r}. Choose one, as "
                f"{name + LEFT_SUFFIX!r} or {name + RIGHT_SUFFIX!r}."
            )


@dataclass(frozen=True)
class Join:
    """How to join the rows of `right` to those of `left`."""

    left: Source
    right: Source
    on: Sequence[str]
    # Each side's keys in one dtype under internal names, and then its columns in the result.
    left_columns: Mapping[str, pl.Expr]
    right_columns: Mapping[str, pl.Expr]

    @classmethod
    def of(cls, left: Source, right: Source, on: Sequence[str], wanted: Wanted) -> Self:
        """Plan a join. A name that both sides have means the left one, as in Polars."""
        if not on:
            raise InputError("A join needs a key. Name the column that both sides have with `on`.")
        left_columns, right_columns = {}, {}
        for key, name in zip(_internal_keys(on), on, strict=True):
            for side in (left, right):
                if name not in side.schema:
                    raise InputError(
                        f"There is no column {name!r} in {_name_of(side)}. Give `on` a column "
                        "that both sides have."
                    )
            left_columns[key], right_columns[key] = _comparable(name, left, right)
        left_columns |= {name: column(name) for name in left.schema}
        named = wanted.among(right.schema) if wanted.names or wanted.selectors else []
        right_columns |= {name: column(name) for name in named if name not in left.schema}
        sides = ((left, left_columns, LEFT_SUFFIX), (right, right_columns, RIGHT_SUFFIX))
        for name in wanted.names:
            for side, columns, suffix in sides:
                is_taken = name in left_columns or name in right_columns
                if not is_taken and name.removesuffix(suffix) in side.schema:
                    columns[name] = column(name.removesuffix(suffix))
        return cls(left, right, on, left_columns, right_columns)

    @property
    def schema(self) -> pl.Schema:
        """The columns of the result."""
        empties = (pl.LazyFrame(schema=side.schema) for side in (self.left, self.right))
        return self.query(*empties).collect_schema()

    def select_left(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """What the join needs of the left side."""
        return rows.select(**self.left_columns)

    def select_right(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """What the join needs of the right side. A null key matches nothing."""
        return rows.select(**self.right_columns).drop_nulls(_internal_keys(self.on))

    def query(self, left: pl.LazyFrame, right: pl.LazyFrame) -> pl.LazyFrame:
        """The join as one query, in which Polars refuses a repeated key."""
        keys = _internal_keys(self.on)
        left, right = self.select_left(left), self.select_right(right)
        return left.join(right, keys, "left", validate="m:1", maintain_order="left").drop(keys)

    def joined(self, left: Chunks, right: Chunks) -> Chunks:
        """Join the selected rows: a small right side to each chunk, and otherwise by partition."""
        keys = _internal_keys(self.on)
        # These go to workers, which need none of the sources.
        checked = partial(_without_repeats, self.on, _name_of(self.right))
        if right.single:
            return left.map(partial(_left_join, keys, checked(right.collect())))
        left_schema = self.select_left(pl.LazyFrame(schema=self.left.schema)).collect_schema()
        right_schema = self.select_right(pl.LazyFrame(schema=self.right.schema)).collect_schema()
        both = pl.DataFrame(schema={**left_schema, **right_schema})

        def stacked(rows: pl.DataFrame, *, is_right: bool) -> pl.DataFrame:
            rows = pl.concat([both, rows], how="diagonal")
            return rows.with_columns(pl.lit(is_right).alias(_IS_RIGHT))

        def join_partition(rows: pl.DataFrame) -> pl.DataFrame:
            others = checked(rows.filter(_IS_RIGHT)[right_schema.names()])
            return _left_join(keys, others, rows.remove(_IS_RIGHT)[left_schema.names()])

        loaders = [
            *left.map(partial(stacked, is_right=False)).loaders,
            *right.map(partial(stacked, is_right=True)).loaders,
        ]
        return Chunks(loaders, right.runner).partitioned_by(keys).map(join_partition)


def _internal_keys(on: Sequence[str]) -> list[str]:
    return [f"plmetrics:on{index}" for index in range(len(on))]


def _left_join(keys: list[str], right: pl.DataFrame, left: pl.DataFrame) -> pl.DataFrame:
    return left.join(right, keys, "left", maintain_order="left").drop(keys)


def _without_repeats(on: Sequence[str], name: str, rows: pl.DataFrame) -> pl.DataFrame:
    keys = rows.select(_internal_keys(on))
    if keys.n_unique() < keys.height:
        repeated = keys.filter(keys.is_duplicated()).row(0)
        raise InputError(
            f"The key {listing(on)} has the value {listing(repeated)} more than once in {name}. "
            "Keep one row for each, or add a column to `on`."
        )
    return rows


def _name_of(source: Source) -> str:
    if source.join is not None:
        return _name_of(source.join.left)
    if not source.scans or source.scans[0].kind.columns is None:
        return "the table"
    first = repr(without_secrets(source.scans[0].file.path))
    return first if len(source.scans) == 1 else f"{first} and the files beside it"


def _comparable(name: str, left: Source, right: Source) -> tuple[pl.Expr, pl.Expr]:
    """A key of both sides in one dtype."""
    key, sides = column(name), (left, right)
    dtypes = [side.schema[name] for side in sides]
    text_sides = [side for side in sides if side.schema[name].to_python() is str]
    if len(text_sides) == 1 and pl.Null() not in dtypes:
        text_side, typed_side = sides if text_sides[0] is left else sides[::-1]
        dtype = typed_side.schema[name]
        # A CSV key such as `007` can only mean 7 beside a column that is stored as integers.
        # Beside another CSV file, which spelt it `7`, it is a different key.
        if dtype.is_integer() and text_side.is_csv and not typed_side.is_csv:
            return key.cast(dtype, strict=False), key.cast(dtype, strict=False)
        text = key.cast(pl.String)
        if dtype == pl.Date:
            checked = partial(_spelt_as_iso, name, _name_of(text_side))
            text = text.map_batches(checked, pl.String, is_elementwise=True)
        if dtype.is_integer() or dtype == pl.Date or (typed_side.is_csv and dtype != pl.Datetime):
            return text, text
    dtype = common_dtype(name, {dtypes[0]: "the data", dtypes[1]: "the joined table"})
    if isinstance(dtype, pl.Categorical):
        dtype = pl.String()  # The hash of a category differs between processes.
    return widened(key, dtypes[0], dtype), widened(key, dtypes[1], dtype)


def _spelt_as_iso(name: str, source: str, texts: pl.Series) -> pl.Series:
    """Refuse text such as `01/02/2025`, which would silently match no date of the other side."""
    is_other = texts.str.contains(r"\d") & ~texts.str.contains(r"^\d{4}-\d\d-\d\d$")
    if is_other.any():
        raise InputError(
            f"The key {name!r} has dates on one side, and in {source} text such as "
            f"{listing(texts.filter(is_other).head(1))}. Write those dates as 2025-03-29."
        )
    return texts
