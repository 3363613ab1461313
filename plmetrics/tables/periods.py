"""Dividing time into the periods that `monitor` follows."""

from dataclasses import dataclass
from datetime import date, timedelta

import polars as pl

from plmetrics.errors import InputError
from plmetrics.execution import queries
from plmetrics.inputs.values import Missing, is_missing

_TIME = pl.col("inner")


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
        if not _is_length(self.every):
            raise InputError(
                f"`every` is {self.every!r}. Use a length such as '6h', '1d', '1w' or '1mo'."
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
        last = starts.slice(max(len(starts) // 4, 1) - 1, 1)
        return pl.lit(last).first() >= _TIME


def _is_length(every: object) -> bool:
    if not isinstance(every, str | timedelta):
        return False
    try:
        pl.Series([date(2000, 1, 1)]).dt.truncate(every)
    except pl.exceptions.PolarsError:
        return False
    return True
