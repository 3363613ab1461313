"""Writing conditions on a column as Polars SQL."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from fractions import Fraction

import polars as pl

_EPOCH = datetime(1970, 1, 1)
_TICKS_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}
_NAN = "CAST('NaN' AS DOUBLE)"


def ticks_per_second(dtype: pl.DataType) -> int | None:
    """How many units of a time, timestamp or duration make a second."""
    if isinstance(dtype, pl.Datetime | pl.Duration):
        return _TICKS_PER_SECOND[dtype.time_unit]
    return _TICKS_PER_SECOND["ns"] if dtype == pl.Time else None


@dataclass(frozen=True)
class SqlColumn:
    """A column, and the conditions on it. Any name or value stays text, and is never syntax."""

    name: str
    dtype: pl.DataType

    @property
    def _quoted(self) -> str:
        return '"' + self.name.replace('"', '""') + '"'

    def is_null(self) -> str:
        """The rows with no value."""
        return f"{self._quoted} IS NULL"

    def is_not_null(self) -> str:
        """The rows with a value, which may be NaN."""
        return f"{self._quoted} IS NOT NULL"

    def is_nan(self) -> str:
        """The rows with NaN."""
        return f"{self._quoted} = {_NAN}"

    def is_not_nan(self) -> str:
        """The rows with a number. Polars takes NaN for more than any number."""
        return f"{self._quoted} <> {_NAN}"

    def equals(self, category: str | bytes | bool | None) -> str:
        """The rows of one category."""
        if category is None:
            return self.is_null()
        if isinstance(category, bool):
            literal = str(category).upper()
        elif isinstance(category, bytes):
            literal = f"x'{category.hex()}'"
        else:
            literal = "'" + category.replace("'", "''") + "'"
        return f"{self._quoted} = {literal}"

    def compared(self, operator: str, number: Fraction) -> str:
        """A comparison with a number, which for a date or time is its physical value."""
        if self.dtype.is_integer():
            return f"{self._quoted} {operator} {int(number)}"
        if self.dtype.is_numeric():
            return f"{self._quoted} {operator} {repr(float(number)).removesuffix('.0')}"
        literal = self._temporal_literal(int(number))
        if literal is None:
            return f"CAST({self._quoted} AS BIGINT) {operator} {int(number)}"
        if isinstance(self.dtype, pl.Datetime) and self.dtype.time_zone is not None:
            # Polars SQL has no literal with a zone. The cast gives the time in UTC.
            return f"CAST({self._quoted} AS TIMESTAMP) {operator} {literal}"
        return f"{self._quoted} {operator} {literal}"

    def _temporal_literal(self, ticks: int) -> str | None:
        """A literal for whole days or seconds, or None for what Polars SQL cannot spell."""
        per_second = ticks_per_second(self.dtype)
        seconds, fraction = (ticks * 86_400, 0) if per_second is None else divmod(ticks, per_second)
        try:
            moment = _EPOCH + timedelta(seconds=seconds)
        except OverflowError:
            return None
        if fraction:
            return None
        if self.dtype == pl.Date:
            return f"DATE '{date.isoformat(moment)}'"
        if self.dtype == pl.Time:
            return f"TIME '{moment.time()}'"
        if isinstance(self.dtype, pl.Datetime):
            return f"TIMESTAMP '{moment}'"
        # An interval has no sign, and its nanoseconds must fit in 64 bits.
        return f"INTERVAL '{seconds} seconds'" if 0 <= seconds < 2**63 // 10**9 else None
