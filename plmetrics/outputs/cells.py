"""The text of a result table's cells, as people read them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import polars as pl

from plmetrics.tables.gap_keys import names_key

MOST_ROWS = 60
# The columns that, with the keys before `model`, say what a row is about.
_NAMING = ("baseline", "metric", "bin", "threshold", "condition")


class Head:
    """The first rows of a table that arrives in batches, and the number of all its rows.

    Of the table of `monitor` it keeps the latest periods, since the news is there.
    """

    def __init__(self, schema: pl.Schema, max_rows: int = MOST_ROWS) -> None:
        self.rows, self.count, self._max_rows = pl.DataFrame(schema=schema), 0, max_rows
        self._keeps_latest = "period" in schema and "changed_at" in schema

    def add(self, batch: pl.DataFrame) -> None:
        """Take in the next rows."""
        if self._keeps_latest:
            rows = pl.concat([self.rows, batch[self.rows.columns]])
            by_period = rows.select(pl.arg_sort_by("period", maintain_order=True)).to_series()
            self.rows = rows.gather(by_period.tail(self._max_rows).sort())
        elif self.count < self._max_rows:
            self.rows = pl.concat([self.rows, batch[self.rows.columns]]).head(self._max_rows)
        self.count += batch.height

    def footnote(self, hint: str) -> str:
        """Say how many rows are left out, with a `hint` at how to see them, or nothing."""
        left_out = self.count - self.rows.height
        which = "The earliest " if self._keeps_latest else ""
        note = f"{which}{left_out:,} of {self.count:,} rows are left out. {hint}"
        return note.rstrip() if left_out else ""


@dataclass(frozen=True)
class TextColumn:
    """A column's heading and values."""

    heading: str
    texts: list[str]
    is_number: bool = False


def printable(text: str) -> str:
    """Spell out the characters that a terminal would act on."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def naming_columns(names: Iterable[str]) -> list[str]:
    """The columns that tell the rows of a result apart."""
    names = list(names)
    if "model" not in names:  # The user has chosen the columns, and their order stays.
        return list(takewhile(_NAMING.__contains__, names))
    keys = names[: names.index("model") + 1]
    return keys + [name for name in names[len(keys) :] if name in _NAMING]


def keys_of(rows: pl.DataFrame) -> list[TextColumn]:
    """The naming columns. A key outside a row's slice is blank, unlike a null segment."""
    naming = naming_columns(rows.columns)
    slices = rows["slice"].cast(pl.String).fill_null("").to_list() if "slice" in naming else []
    keys = []
    for name in naming:
        texts = _texts(rows[name])
        is_in_slice = [names_key(slice_name, name) for slice_name in slices]
        if any(is_in_slice):
            texts = [
                text if inside or text != "null" else ""
                for text, inside in zip(texts, is_in_slice, strict=True)
            ]
        keys.append(TextColumn(printable(name), texts))
    return keys


def figures_of(rows: pl.DataFrame) -> list[list[TextColumn]]:
    """The other columns, in sets that belong together: a metric, its difference and its ratio.

    An interval joins the cell of its value.
    """
    naming = naming_columns(rows.columns)
    waiting = {column.name: _figures(column) for column in rows if column.name not in naming}
    # The plain `lower` and `upper` bound the difference where a table has one.
    plainly_bounded = "difference" if "difference" in waiting else "value"
    sets: dict[str, list[TextColumn]] = {}
    while waiting:
        name = next(iter(waiting))
        column = waiting.pop(name)
        prefix = "" if name == plainly_bounded else f"{name}_"
        if prefix + "lower" in waiting and prefix + "upper" in waiting:
            waiting.pop(prefix + "se", None)
            column = _with_interval(
                column, waiting.pop(prefix + "lower"), waiting.pop(prefix + "upper")
            )
        metric, _, kind = name.rpartition("_")
        if metric in sets and kind in ("difference", "ratio"):
            sets[metric].append(column)
        else:
            sets[name] = [column]
    return list(sets.values())


def columns_of(rows: pl.DataFrame) -> list[TextColumn]:
    """All columns, for a page that is as wide as they need."""
    return [*keys_of(rows), *(column for related in figures_of(rows) for column in related)]


def _with_interval(values: TextColumn, lowers: TextColumn, uppers: TextColumn) -> TextColumn:
    texts = [
        value if lower == upper == "null" else f"{value} [{lower}, {upper}]"
        for value, lower, upper in zip(values.texts, lowers.texts, uppers.texts, strict=True)
    ]
    return replace(values, texts=texts)


def _texts(column: pl.Series) -> list[str]:
    """Values in full."""
    if isinstance(column.dtype, pl.Datetime):
        column = column.dt.to_string("%F %T%.f%:z" if column.dtype.time_zone else "%F %T%.f")
    elif column.dtype.is_float() or column.dtype in (pl.Date, pl.Time):
        column = column.cast(pl.String)
    return ["null" if value is None else printable(str(value)) for value in column.to_list()]


def _figures(column: pl.Series) -> TextColumn:
    is_number = column.dtype.is_float() or column.dtype.is_integer()
    texts = [_rounded(value) for value in column] if is_number else _texts(column)
    return TextColumn(printable(column.name), texts, is_number)


def _rounded(number: Any) -> str:
    if number is None:
        return "null"
    if isinstance(number, int):
        return f"{number:,}"
    if abs(number) >= 1000:
        return f"{number:,.1f}"
    return f"{number:.1e}" if 0 < abs(number) < 1e-4 else f"{number:.4f}"
