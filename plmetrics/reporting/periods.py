"""The trend of a report: which key is the time."""

import re
from typing import Any

import polars as pl

from plmetrics.reporting.request import Request
from plmetrics.tables.layout import as_exprs
from plmetrics.tables.monitor import monitor
from plmetrics.tables.periods import is_numbered, starts_with_year

# With fewer periods there is no trend to see, and with more the key is a moment and no period.
_FEWEST_PERIODS, _MOST_PERIODS = 4, 5000
# Such as "day", "cohort_month" or "week_number", but not "day_of_week" or "tenure_month".
_PERIOD_NAME = re.compile(
    r"((application|calendar|cohort|event|fiscal|iso|order|report|score|scoring|snapshot)[\W_])?"
    r"(day|date|week|month|quarter|year|period|vintage|yyyymm(dd)?)"
    r"([\W_](id|no|num|number|index))?",
    re.IGNORECASE,
)
# Such a date says how old someone is, and not when a row was scored.
_BIRTH_NAME = re.compile(r"birth|born|(?<![a-z])dob(?![a-z])", re.IGNORECASE)


def trend_of(
    request: Request, evaluation: pl.DataFrame, keywords: dict[str, Any]
) -> tuple[str | None, pl.DataFrame | None]:
    """The key of the segments that is the time, if one is, and the table of `monitor`."""
    keys = {
        key.meta.output_name(): key
        for grouping in request.groupings
        for key in grouping
        if not key.meta.has_multiple_outputs()
    }
    if request.time is not None:
        name, (time,) = request.job.layout.names["time"], as_exprs("time", request.time)
        reference = request.reference if isinstance(request.reference, pl.Expr) else None
        trend = _monitored(request, time, every=request.every, reference=reference, **keywords)
        return name if name in keys else None, trend
    for name, key in keys.items():
        if is_time(evaluation[name]):
            # As a segment, a row may have no time. It is then in no period.
            return name, _monitored(request, key, every=None, missing="drop", **keywords)
    return None, None


def _monitored(request: Request, time: pl.Expr, **keywords: Any) -> pl.DataFrame:
    return request.run(monitor, time=time, by=request.model_keys, **keywords)


def is_time(key: pl.Series) -> bool:
    """Whether the values of a key, which has the user's name, are periods."""
    values = key.drop_nulls().unique()
    if not _FEWEST_PERIODS <= len(values) <= _MOST_PERIODS or _BIRTH_NAME.search(key.name):
        return False
    if values.dtype == pl.Date or isinstance(values.dtype, pl.Datetime):
        return True
    is_named_as_period = _PERIOD_NAME.fullmatch(key.name) is not None
    if not isinstance(values.dtype, pl.String | pl.Categorical | pl.Enum):
        return values.dtype.is_numeric() and is_named_as_period
    texts = values.cast(pl.String)
    return starts_with_year(texts) or (is_named_as_period and is_numbered(texts))
