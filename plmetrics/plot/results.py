"""A verb's table, with its segments and models numbered and named."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from plmetrics.errors import InputError, listing
from plmetrics.inputs.values import column
from plmetrics.plot.names import text_of, told_apart
from plmetrics.tables.gap_keys import names_key


def collected(table: Any, verb: str, columns: Sequence[str]) -> pl.DataFrame:
    """The rows of a table that has the columns of a verb's result. `verb` is its call."""
    remedy = f"Pass the result of `plm.{verb}`."
    if not isinstance(table, pl.DataFrame | pl.LazyFrame):
        raise InputError(f"`table` is a {type(table).__name__}, not a Polars table. {remedy}")
    names = table.collect_schema().names()
    after_keys = names[names.index("model") :] if "model" in names else []
    if absent := [name for name in ("model", *columns) if name not in after_keys]:
        raise InputError(f"`table` lacks the columns {listing(absent)}. {remedy}")
    rows = table.collect() if isinstance(table, pl.LazyFrame) else table
    if rows.is_empty():
        raise InputError("`table` has no rows, so there is nothing to draw. Check its filters.")
    return rows


def keys_of(table: pl.DataFrame) -> list[str]:
    """The columns that say which segment a row is about, `slice` and `class` included."""
    return table.columns[: table.columns.index("model")]


def _first_rows(keys: pl.DataFrame) -> pl.Series:
    """For each row, the first that has the same keys."""
    names = [str(index) for index in range(keys.width)]
    rows = keys.rename(dict(zip(keys.columns, names, strict=True))).with_row_index()
    return rows.select(pl.col("index").min().over(names)).to_series()


@dataclass(frozen=True)
class Results:
    """A table without its keys, whose names could clash with any other.

    In `rows`, `segment` is a row of `keys`, and `model` is a position in `models`.
    """

    rows: pl.DataFrame
    keys: pl.DataFrame
    models: list[str]

    @classmethod
    def of(cls, table: pl.DataFrame) -> Self:
        """Number a table's segments and models in the order in which they appear."""
        keys = table.select(map(column, keys_of(table)))
        rows = table[table.columns[keys.width :]].with_columns(
            segment=_first_rows(keys) if keys.width else pl.lit(0, pl.UInt32),
            model=_first_rows(table.select("model")).rank("dense") - 1,
        )
        return cls(rows, keys, told_apart(map(text_of, table["model"].unique(maintain_order=True))))

    def having(self, rows: pl.DataFrame) -> Self:
        """The same names for other rows."""
        return replace(self, rows=rows)

    def names(self) -> dict[int, str]:
        """The names of the segments that have rows, in the order of the rows."""
        segments = self.rows["segment"].unique(maintain_order=True).to_list()
        if not self.keys.width:
            return dict.fromkeys(segments, "Overall")
        is_sliced = self.keys.columns[0] == "slice" and self.keys.dtypes[0] == pl.String
        shared_keys = self._keys_of_all_slices() if is_sliced else self.keys.columns

        def name(row: dict[str, Any]) -> str:
            slice_name = row.pop("slice") if is_sliced else "overall"
            slice_keys = [key for key in row if names_key(slice_name, key)]
            shown = {key: row[key] for key in row if key in shared_keys or key in slice_keys}
            if not slice_keys and slice_name != "overall":
                shown = {"slice": slice_name, **shown}
            parts = (f"{text_of(key)}: {text_of(value)}" for key, value in shown.items())
            return ", ".join(parts) or "Overall"

        names = told_apart(map(name, self.keys[segments].iter_rows(named=True)))
        return dict(zip(segments, names, strict=True))

    def _keys_of_all_slices(self) -> list[str]:
        """The keys of `by`. A key that is null throughout is of a slice that was filtered out."""
        slices = self.keys["slice"].unique().to_list()
        return [
            key.name
            for key in self.keys.drop("slice")
            if key.count() and not any(names_key(name, key.name) for name in slices)
        ]

    def first(self, most: int, priority: pl.Expr) -> Self:
        """Keep the segments with the highest `priority`, an aggregate, in its order."""
        ranked = self.rows.group_by("segment", maintain_order=True).agg(priority.alias("rank"))
        ranked = ranked.sort("rank", descending=True, nulls_last=True, maintain_order=True)
        kept = ranked.head(most).select("segment")
        return self.having(kept.join(self.rows, "segment", maintain_order="left_right"))

    @property
    def segments(self) -> int:
        """The number of segments that have rows."""
        return self.rows["segment"].n_unique()
