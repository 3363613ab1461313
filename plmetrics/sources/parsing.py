"""Giving a dtype to text, from a CSV file or a hive key, so that no two values merge."""

from dataclasses import dataclass
from functools import partial

import polars as pl

from plmetrics.errors import InputError

_NOT_AVAILABLE = ["", "na", "n/a", "#n/a", "null", "none", "\\n"]
# From here on, Float64 skips whole numbers.
_EXACT_BELOW = 2.0**53


@dataclass(frozen=True)
class Reading:
    """A way to read text as values."""

    dtype: pl.DataType
    decimal_comma: bool = False

    def parse(self, text: pl.Expr) -> pl.Expr:
        """The values, with null where text cannot be read this way."""
        text = text.str.strip_chars()
        if self.dtype == pl.String:
            return pl.when(text != "").then(text)
        if self.dtype == pl.Boolean:
            lower = text.str.to_lowercase()
            return pl.when(lower.is_in(["true", "false"])).then(lower == "true")
        if self.dtype == pl.Date:
            return text.str.to_date("%Y-%m-%d", strict=False)
        if self.decimal_comma:
            # Beside a decimal comma, a point could only mark thousands.
            text = text.str.replace_many([",", "."], [".", ","])
        return text.cast(self.dtype, strict=False)

    def alters(self, text: pl.Expr) -> pl.Expr:
        """Whether text would not be written back as it is, and so could merge with other text."""
        text = TEXT.parse(text)
        written = text.str.to_lowercase() if self.dtype == pl.Boolean else text
        return self.parse(text).cast(pl.String).ne_missing(written)

    def refuses(self, text: pl.Expr) -> pl.Expr:
        """Whether text is neither a value nor a usual way to write a missing one."""
        value = self.parse(text)
        refused = value.is_null() & ~text.str.strip_chars().str.to_lowercase().is_in(_NOT_AVAILABLE)
        if self.dtype.is_float():
            refused |= (WHOLE.parse(text) != value.cast(pl.Int128, strict=False)).fill_null(False)
        return refused.fill_null(False)

    def checked(self, text: pl.Expr) -> pl.Expr:
        """The values, and an error for text that cannot be read this way."""
        if self.dtype == pl.String:
            return self.parse(text)
        return text.map_batches(partial(_read, self), self.dtype, is_elementwise=True)

    def read_plainly(self, texts: pl.Series) -> pl.Series | None:
        """The values, if they are all numbers that need no care. This is the usual case."""
        if not self.dtype.is_numeric() or self.decimal_comma:
            return None
        values = texts.alias("text").cast(self.dtype, strict=False)
        large = self.dtype.is_float() and (values.abs() >= _EXACT_BELOW).any()
        return None if large or values.null_count() > texts.null_count() else values


TEXT, BOOLEAN, DATE = Reading(pl.String()), Reading(pl.Boolean()), Reading(pl.Date())
INTEGER, WHOLE, FLOAT = Reading(pl.Int64()), Reading(pl.Int128()), Reading(pl.Float64())
NOTHING = Reading(pl.Null())
COMMA_FLOAT = Reading(pl.Float64(), decimal_comma=True)


def hive_key(texts: pl.Series) -> pl.Series:
    """A key's values: Int64 or Date if all are written back as they were, and else the text."""
    frame, text = texts.to_frame("text"), pl.col("text")
    for reading in (INTEGER, DATE) if texts.count() else ():
        values = frame.select(reading.parse(text)).to_series()
        if values.cast(pl.String).equals(texts):
            return values
    return texts


def unreadable(name: str, text: str, reading: Reading) -> InputError:
    """The error for text that is not a value of its column."""
    remedy = f"which is not a {reading.dtype} like the others. Correct it."
    if reading.dtype.is_numeric():
        remedy = (
            "which is not plainly a number. Correct it: write decimals with a point, and no "
            "thousands separator or unit."
        )
        if text.strip().lstrip("+-").isdigit():
            remedy = (
                "which the other rows' dtype cannot hold exactly. Read the file with `pl.scan_csv` "
                "and a wider dtype."
            )
    return InputError(f"The column {name!r} has the value {text[:60]!r}, {remedy}")


def _read(reading: Reading, texts: pl.Series) -> pl.Series:
    if (values := reading.read_plainly(texts)) is not None:
        return values
    frame, text = texts.to_frame("text"), pl.col("text")
    if (refused := frame.filter(reading.refuses(text))).height:
        raise unreadable(texts.name, refused.item(0, 0), reading)
    return frame.select(reading.parse(text)).to_series()
