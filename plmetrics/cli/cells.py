"""The text of a result table's cells."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import polars as pl

# The columns that, with the keys before `model`, say what a row is about.
_NAMING = ("baseline", "metric", "bin", "threshold")


class Cells(NamedTuple):
    """A column's heading and values."""

    heading: str
    texts: list[str]


def printable(text: str) -> str:
    """Spell out the characters that a terminal would act on."""
    return "".join(own if own.isprintable() else repr(own)[1:-1] for own in text)


def naming_columns(names: Iterable[str]) -> list[str]:
    """The columns that tell the rows of a result apart."""
    names = list(names)
    keys = names[: names.index("model") + 1]
    return keys + [name for name in names[len(keys) :] if name in _NAMING]


def keys_of(rows: pl.DataFrame) -> list[Cells]:
    """The naming columns. A key outside a row's slice is blank, unlike a null segment."""
    naming, keys = naming_columns(rows.columns), []
    slices = [f",{own}," for own in rows["slice"]] if "slice" in naming else []
    for name in naming:
        column = rows[name]
        as_text = column.dtype.is_float() or column.dtype in (pl.Date, pl.Time)
        if column.dtype == pl.Datetime:
            column = column.dt.to_string(
                "%F %T%.f" + "%:z" * bool(getattr(column.dtype, "time_zone", None))
            )
        texts = [_text(own) for own in (column.cast(pl.String) if as_text else column).to_list()]
        if any(f",{name}," in own for own in slices):
            texts = [
                text * (f",{name}," in own or text != "null")
                for text, own in zip(texts, slices, strict=True)
            ]
        keys.append(Cells(printable(name), texts))
    return keys


def figures_of(rows: pl.DataFrame) -> list[list[Cells]]:
    """The other columns, in sets that belong together: a metric, its difference and its ratio.

    An interval joins the cell of its value.
    """
    naming = naming_columns(rows.columns)
    texts = {own.name: [*map(_figure, own)] for own in rows if own.name not in naming}
    sets: dict[str, list[Cells]] = {}
    while texts:
        name = next(iter(texts))
        own, stem = texts.pop(name), "" if name == "difference" else f"{name}_"
        if stem + "lower" in texts and stem + "upper" in texts:
            texts.pop(stem + "se", None)
            bounded = zip(own, texts.pop(stem + "lower"), texts.pop(stem + "upper"), strict=True)
            own = [x if a == b == "null" else f"{x} [{a}, {b}]" for x, a, b in bounded]
        metric, _, kind = name.rpartition("_")
        if metric in sets and kind in ("difference", "ratio"):
            sets[metric].append(Cells(kind, own))
        else:
            sets[name] = [Cells(printable(name), own)]
    return list(sets.values())


def _text(value: Any) -> str:
    return "null" if value is None else printable(str(value))


def _figure(value: Any) -> str:
    if isinstance(value, float):
        size = abs(value)
        return format(value, ",.1f" if size >= 1000 else ".1e" if 0 < size < 1e-4 else ".4f")
    return f"{value:,}" if type(value) is int else _text(value)
