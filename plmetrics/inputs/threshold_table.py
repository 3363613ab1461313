"""Thresholds that differ from segment to segment, as `operating_point` gives them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import polars as pl

from plmetrics.errors import InputError
from plmetrics.execution import queries
from plmetrics.inputs.values import is_text

# The columns that choose among the thresholds of one row. In long format `model` is a key instead.
MODEL, CLASS = "model name", "class number"


@dataclass(frozen=True, eq=False)
class ThresholdTable:
    """A threshold for each segment, and perhaps for each model and class within it."""

    segments: pl.DataFrame  # The distinct keys, under their internal names.
    thresholds: pl.DataFrame  # With `segment`, a row number of `segments`, and any MODEL or CLASS.
    names: Mapping[str, str]  # The user's names of the keys.
    slice_name: str | None = None

    @classmethod
    def of(cls, table: pl.DataFrame, names: Mapping[str, str], slice_name: str | None) -> Self:
        """Index a table that has only `threshold` and the columns that are matched."""
        table = table.unique(maintain_order=True)
        matched = [name for name in table.columns if name != "threshold"]
        distinct = table.select(matched).n_unique() if matched else min(table.height, 1)
        if distinct < table.height:
            shown = {**names, MODEL: "model", CLASS: "class"}
            on = ", ".join(repr(shown[name]) for name in matched) or "nothing"
            raise InputError(
                f"`threshold` has several thresholds for one segment, when it is matched on {on}. "
                "Put the table's other keys in `by` or `slices`, or keep one row for each segment."
            )
        keys = [name for name in matched if name in names]
        if not keys:
            return cls(pl.DataFrame(height=1), table.with_columns(segment=0), names, slice_name)
        segments = table.select(keys).unique(maintain_order=True)
        numbered = table.join(segments.with_row_index("segment"), keys, nulls_equal=True)
        return cls(segments, numbered.drop(keys), names, slice_name)

    def numbered(self, rows: pl.LazyFrame, name: str) -> pl.LazyFrame:
        """Add each row's segment number. Rows that match none get the number after the last."""
        keys, schema = self.segments.columns, rows.collect_schema()
        if not keys:
            return rows.with_columns(pl.lit(0, pl.UInt32).alias(name))
        matched = {f"{name}:{key}": key for key in keys}
        as_matched = (
            (pl.col(key).cast(pl.String) if is_text(schema[key]) else pl.col(key)).alias(new)
            for new, key in matched.items()
        )
        segments = self.segments.lazy().select(**matched).with_row_index(name)
        joined = rows.with_columns(as_matched).join(
            segments, list(matched), "left", nulls_equal=True, maintain_order="left"
        )
        return joined.drop(matched).with_columns(pl.col(name).fill_null(self.segments.height))

    def segment_of(self, rows: pl.DataFrame) -> pl.Series:
        """Each row's segment number."""
        query = self.numbered(rows.lazy(), "segment").select("segment")
        return queries.collect(query, rows.height).to_series()

    def by_segment(self, model: str, class_number: int | None) -> pl.Series:
        """The thresholds of one model and class, by segment number. Null where there is none."""
        found = self.thresholds
        for name, value in ((MODEL, model), (CLASS, class_number)):
            if name in found.columns:
                found = found.filter(found[name] == value)
        thresholds = found["threshold"].clear(self.segments.height + 1)
        return thresholds.scatter(found["segment"], found["threshold"])

    def lacking(self, row: pl.DataFrame, choices: Mapping[str, object]) -> InputError:
        """The error for a row with no threshold. `choices` has its MODEL and CLASS."""
        where: dict[str, object] = {} if self.slice_name is None else {"slice": self.slice_name}
        where |= {self.names[key]: row[key].item() for key in self.segments.columns}
        for name, shown in ((MODEL, "model"), (CLASS, "class")):
            if name in self.thresholds.columns:
                where[shown] = choices[name]
        segment = ", ".join(
            f"{name}={value!r}" if isinstance(value, str) else f"{name}={value}"
            for name, value in where.items()
        )
        return InputError(
            f"`threshold` has no threshold for {segment or 'the data'}: the table has no such "
            "row, or a null there. Add one, or filter that segment out of the data."
        )
