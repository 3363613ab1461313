"""The ways to read text as values: numbers, Booleans, and dates as people spell them."""

import re
from functools import cache
from itertools import product
from typing import NamedTuple

import polars as pl

_DAYS = [
    *(mark.join(("%Y", "%m", "%d")) for mark in "-/."),
    *(mark.join(order) for mark in "/.-" for year in ("%Y", "%y") for order in
      (("%d", "%m", year), ("%m", "%d", year))),
    "%y-%m-%d",
    *("%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%d/%B/%Y", "%d%B%Y", "%B %d, %Y", "%B %d %Y"),
]  # fmt: skip
_CLOCKS = ["%H:%M", "%H:%M:%S%.f", "%I:%M %p", "%I:%M:%S %p", "%H:%M:%S%.f%#z", "%H:%M:%S%.f UTC"]
# Polars would also take `25` for a year, and so `1.2.25` for a date, and drop extra decimals.
_FIELD_PATTERNS = {
    "%Y": r"\d{4}",
    "%y": r"\d\d",
    "%B": "[A-Za-z]{3,9}",
    "%p": "[AaPp][Mm]",
    "%.f": r"(?:\.\d{1,6}0*)?",
    "%#z": r" ?(?:Z|[+-]\d\d(?::?\d\d)?)",
    ".": r"\.",
}
_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
# `10.11.12` may as well be a code, so it is a date only where it is used as one.
CODE_OR_DATE = r"\d\d?[.-]\d\d?[.-]\d\d"
# The start of a date that does not sort as text, whether or not the rest can be read.
YEAR_LAST = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:"
    r"\d\d?/\d\d?/\d\d|\d\d?[.-]\d\d?[.-]\d{4}\b"  # 3/29/25, 29.03.2025
    rf"|\d\d?(?:st|nd|rd|th|\.)?[ /-]?{_MONTH}[ ,./-]*\d\d"  # 29th March 2025
    rf"|{_MONTH}\.? +\d\d?\D.*\d{{4}})"  # Mar 29 14:05:00 2025
)


class Reading(NamedTuple):
    """A way to read text as values."""

    dtype: pl.DataType
    decimal_comma: bool = False
    date_format: str | None = None

    def parse(self, text: pl.Expr) -> pl.Expr:
        """The values, with null where text cannot be read this way."""
        if self.date_format is not None:
            dates = text.str.strptime(self.dtype, self.date_format, strict=False)  # type: ignore[arg-type]
            return pl.when(text.str.contains(_pattern(self.date_format))).then(dates)
        if self.dtype == pl.Boolean:
            lower = text.str.to_lowercase()
            return pl.when(lower.is_in(["true", "false"])).then(lower == "true")
        if self.decimal_comma:
            # Beside a decimal comma, a point could only mark thousands.
            text = text.str.replace_many([",", "."], [".", ","])
        return text.cast(self.dtype, strict=False)

    def holds(self, text: pl.Expr) -> pl.Expr:
        """Whether text is a value. Float64 does not hold every whole number beyond 2**53."""
        value = self.parse(text)
        if not self.dtype.is_float():
            return value.is_not_null()
        exact = WIDE_INTEGER.parse(text) == value.cast(pl.Int128, strict=False)
        return exact.fill_null(value.is_not_null())

    def writes_back(self, text: pl.Expr) -> pl.Expr:
        """Whether text is the one spelling of its value, so that it merges with no other text."""
        written = text.str.to_lowercase() if self.dtype == pl.Boolean else text
        return self.parse(text).cast(pl.String).eq_missing(written)


TEXT, BOOLEAN, NOTHING = Reading(pl.String()), Reading(pl.Boolean()), Reading(pl.Null())
INTEGER, WIDE_INTEGER = Reading(pl.Int64()), Reading(pl.Int128())
FLOAT, COMMA_FLOAT = Reading(pl.Float64()), Reading(pl.Float64(), decimal_comma=True)
ISO_DATE = Reading(pl.Date(), date_format="%Y-%m-%d")


def date_readings(text: str) -> list[Reading]:
    """The spellings of a date or a time that a text has the shape of."""
    if len(re.findall(r"\d+", text)) < 2:
        return []
    days = [day for day in _DAYS if re.match(_pattern(day).removesuffix("$"), text)]
    readings = [Reading(pl.Date(), date_format=day) for day in days]
    for day, mark, clock in product(days if ":" in text else (), (" ", "T", ":", ", "), _CLOCKS):
        zone = "UTC" if clock.endswith(("%#z", "UTC")) else None
        readings.append(Reading(pl.Datetime("us", zone), date_format=day + mark + clock))
    return [found for found in readings if re.match(_pattern(found.date_format), text)]


@cache
def _pattern(date_format: str) -> str:
    """The regular expression for the shape of a format."""
    # With points and a short year, only `01.02.25` is a date, and `1.2.25` a version.
    number = r"\d\d" if ".%y" in date_format else r"\d\d?"
    fields = re.sub(
        r"%[.#]?\w|\.", lambda field: _FIELD_PATTERNS.get(field[0], number), date_format
    )
    return f"^{fields}$"
