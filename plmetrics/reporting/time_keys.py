"""Telling a key that is a time, whose segments belong in a trend, from any other."""

import re

import polars as pl

# With fewer periods there is no trend to see, and with more the key is a moment and no period.
_FEWEST_PERIODS, _MOST_PERIODS = 4, 5000
# Such as "day", "cohort_month" or "week_number", but not "day_of_week", which goes in a circle.
_PERIOD_NAME = re.compile(
    r"(?!.*(^|[\W_])of[\W_])(.*[\W_])?(day|date|week|month|quarter|year|period|vintage|yyyymm(dd)?)"
    r"([\W_](id|no|num|number|index))?",
    re.IGNORECASE,
)
# Such as "2025-03-01", "2025-03", "2025-W09" or "2025Q1", which sort in the order of time.
_PERIOD_TEXT = r"^(19|20)\d\d([-/]\d\d|-?W\d\d|[- ]?Q\d)([-/]\d\d([ T].*)?)?$"


def is_time(key: pl.Series) -> bool:
    """Whether the values of a key, which has the user's name, are periods."""
    values = key.drop_nulls().unique()
    if not _FEWEST_PERIODS <= len(values) <= _MOST_PERIODS:
        return False
    if values.dtype == pl.Date or isinstance(values.dtype, pl.Datetime):
        return True
    if values.dtype.is_numeric():
        return _PERIOD_NAME.fullmatch(key.name) is not None
    is_text = isinstance(values.dtype, pl.String | pl.Categorical | pl.Enum)
    return is_text and values.cast(pl.String).str.contains(_PERIOD_TEXT).all()
