"""Dividing time into the periods that `monitor` follows."""

import re
from dataclasses import dataclass
from datetime import datetime, time, timedelta

import polars as pl

from plmetrics.errors import InputError, listing
from plmetrics.execution import queries
from plmetrics.inputs.values import Missing, is_missing

_TIME = pl.col("inner")
# A moment at which no period starts, to try `every` on.
_PROBE = datetime(2001, 2, 3, 23, 59, 59, 999_999)
# Such as "2025-03-01", "2025-3", "2025-W09" or "2025Q1".
_YEAR_FIRST = r"^(19|20)\d\d([-/]\d\d?|-?W\d\d?|[- ]?Q\d)([-/]\d\d?([ T].*)?)?$"


@dataclass(frozen=True)
class Periods:
    """The periods of a time column, which the rows hold as `inner`. Each is named by its start."""

    name: str
    dtype: pl.DataType
    every: str | timedelta | None
    missing: Missing

    def __post_init__(self) -> None:
        if self.every is None:
            return
        if not isinstance(self.dtype, pl.Date | pl.Datetime):
            raise InputError(
                f"The time column {self.name!r} has dtype {self.dtype}, which `every` cannot "
                "divide into periods. Convert it to dates, or set `every` to None to make each of "
                "its values a period."
            )
        start = _start_of_probe(self.every)
        if start is None:
            raise InputError(
                f"`every` is {self.every!r}. Use a length such as '6h', '1d', '1w' or '1mo'."
            )
        if self.dtype == pl.Date and start.time() != time(0):
            raise InputError(
                f"`every` is {self.every!r}, and the time column {self.name!r} has only dates. Use "
                "whole days, such as '1d'."
            )

    def assign(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Replace each row's time by its period."""
        times = rows["inner"]
        if times.has_nulls() or (times.dtype.is_float() and times.is_nan().any()):
            if self.missing == "raise":
                raise InputError(
                    f"The time column {self.name!r} has missing values. Fill them, or leave those "
                    'rows out with missing="drop".'
                )
            rows = rows.filter(~is_missing(_TIME, self.dtype))
        if self.every is None or (self.every == "1d" and self.dtype == pl.Date):
            return rows
        return rows.with_columns(queries.select(rows, [_TIME.dt.truncate(self.every)]))

    @staticmethod
    def is_in_first_quarter(starts: pl.Series) -> pl.Expr:
        """Whether a row is in the first quarter of some ascending periods, or in the first one."""
        quarter = starts.head(max(len(starts) // 4, 1))
        if starts.dtype.is_nested():  # Such as a struct of year and month, which has no `<=`.
            return _TIME.is_in(quarter.implode())
        last = quarter.tail(1)
        return pl.lit(last).first() >= _TIME


def time_order(periods: pl.Series) -> pl.Enum:
    """Order periods that are text by their numbers, so that "week 9" is before "week 10"."""
    texts = periods.cast(pl.String)
    if len(texts) > 1 and not (starts_with_year(texts) or is_numbered(texts)):
        raise InputError(
            f"`time` is text whose order is not known, such as {listing(texts.head(3))}. "
            "Give dates, numbers, text that starts with the year, or an Enum."
        )
    return pl.Enum(sorted(texts, key=numbers_in))


def numbers_in(text: str) -> list[int]:
    """The key that sorts periods that are text."""
    return [int(digits) for digits in re.findall(r"\d+", text)]


def starts_with_year(texts: pl.Series) -> bool:
    """Whether some texts are dates or periods with the year first."""
    return texts.str.contains(_YEAR_FIRST).all()


def is_numbered(texts: pl.Series) -> bool:
    """Whether some texts are the same but for one number."""
    return texts.str.replace(r"\d+", "#").n_unique() == 1


def _start_of_probe(every: object) -> datetime | None:
    """Where the period of `_PROBE` starts, or None if `every` is no length of time."""
    if not isinstance(every, str | timedelta):
        return None
    try:
        start: datetime = pl.Series([_PROBE]).dt.truncate(every).item()
    except pl.exceptions.PolarsError:
        return None
    # A length of zero leaves each moment a period of its own.
    return start if start < _PROBE else None
