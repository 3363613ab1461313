"""Polars SQL as expressions, with dates and times read as their columns read them.

`pl.sql_expr` knows no dtypes. It takes `'2025-01-31'` for text, cannot truncate a date, and reads
a column that has a time zone on the clock of UTC. So SQL that reads dates is settled later, once
the dtypes of its columns are known.
"""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial, reduce
from zoneinfo import ZoneInfo

import polars as pl

from plmetrics.errors import InputError
from plmetrics.inputs.values import column

_Dtypes = Mapping[str, pl.DataType]

_QUOTED = r"""'[^']*'|"[^"]*\""""
_MOMENT = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d[\d:.]*(?:Z|[+-]\d\d:?\d\d)?)?"
_LITERAL = rf"(?:date\s+|timestamp\s+)?'({_MOMENT})'"
_NAME = r'(?:\w+|"[^"]+")'
_COMPARISON = re.compile(rf"\s*{_NAME}\s*(<=|>=|<>|!=|<|>|=)\s*{_LITERAL}\s*", re.IGNORECASE)
_BETWEEN = re.compile(rf"\s*{_NAME}\s+between\s+{_LITERAL}\s+and\s+{_LITERAL}\s*", re.IGNORECASE)
_AMONG = re.compile(rf"\s*{_NAME}\s+in\s*\((?:\s*{_LITERAL}\s*,?)+\)\s*", re.IGNORECASE)
_OPERATORS: dict[str, Callable[[pl.Expr, pl.Expr], pl.Expr]] = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "<>": operator.ne,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
# These make a date or a time that has no zone.
_WALL_CLOCK = re.compile(
    r"\b(date|timestamp|datetime|time(?!\s+zone)|current_date)\b", re.IGNORECASE
)


def split_outside_brackets(text: str, separator: str) -> list[str]:
    """Split SQL at a pattern, but not within quotes or brackets."""
    pieces, start, depth = [], 0, 0
    for token in re.finditer(
        rf"{_QUOTED}|[()\[\]]|(?P<separator>{separator})", text, re.IGNORECASE
    ):
        if token[0] in "([":
            depth += 1
        elif token[0] in ")]":
            depth -= 1
        elif token["separator"] and depth == 0:
            pieces.append(text[start : token.start()])
            start = token.end()
    return [*pieces, text[start:]]


def condition(flag: str, text: str) -> pl.Expr:
    """Parse a filter. The parts joined by AND or OR stay apart, so that each can skip files."""
    outline(flag, text)
    if len(split_outside_brackets(text, r"\bcase\b")) > 1:
        return expression(flag, text)
    if len(alternatives := split_outside_brackets(text, r"\bor\b")) > 1:
        return reduce(operator.or_, (condition(flag, part) for part in alternatives))
    parts: list[str] = []
    awaits_upper_bound = False
    for piece in split_outside_brackets(text, r"\band\b"):
        parts.append(f"{parts.pop()}AND{piece}" if awaits_upper_bound else piece)
        awaits_upper_bound = len(split_outside_brackets(piece, r"\bbetween\b")) > 1
    return reduce(operator.and_, (expression(flag, part.strip()) for part in parts))


def outline(flag: str, text: str) -> pl.Expr:
    """Parse SQL far enough to know the columns that it reads, and the name that it gives."""
    try:
        return pl.sql_expr(_parsable(text))
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"{flag} {text!r} is not an SQL expression: {str(error).splitlines()[0]}. Put text in "
            "single quotes, and a name with a colon or a space in double quotes."
        ) from None


def _parsable(text: str) -> str:
    """Replace what cannot be parsed without dtypes by something that reads the same columns."""
    text = re.sub(r"(?i)\bdate_trunc\s*\(", "COALESCE(", text)
    return re.sub(r"(?i)\bat\s+time\s+zone\s+'[^']*'", "", text)


def expression(flag: str, text: str) -> pl.Expr:
    """Parse an SQL expression."""
    plain = outline(flag, text)
    names = list(dict.fromkeys(plain.meta.root_names()))
    unquoted = re.sub(_QUOTED, "", text)
    about_dates = (
        re.search(_MOMENT, text) or _WALL_CLOCK.search(unquoted) or _parsable(text) != text
    )
    if not names or not about_dates or plain.meta.is_column():
        return plain

    def settled(inputs: list[tuple[pl.Expr, pl.DataType]]) -> pl.Expr:
        dtypes = {name: dtype for name, (_, dtype) in zip(names, inputs, strict=True)}
        if _parsable(text) == text and not any(dtype.is_temporal() for dtype in dtypes.values()):
            return plain
        compared = _compared_with_moments(flag, text, dtypes)
        return _run_on_frames(flag, text, dtypes) if compared is None else compared

    return pl.pipe_with_dtype([column(name) for name in names], settled)


def _compared_with_moments(flag: str, text: str, dtypes: _Dtypes) -> pl.Expr | None:
    """A column compared with fixed dates, in the form that lets a scan skip row groups."""
    join = operator.and_
    if match := _COMPARISON.fullmatch(text):
        bounds = [(match[1], match[2])]
    elif match := _BETWEEN.fullmatch(text):
        bounds = [(">=", match[1]), ("<=", match[2])]
    elif _AMONG.fullmatch(text):
        bounds, join = (
            [("=", moment) for moment in re.findall(f"'({_MOMENT})'", text)],
            operator.or_,
        )
    else:
        return None
    ((name, dtype),) = dtypes.items()
    tests = (
        _OPERATORS[sign](column(name), _moment(flag, moment, dtype)) for sign, moment in bounds
    )
    return reduce(join, tests)


def _moment(flag: str, text: str, dtype: pl.DataType) -> pl.Expr:
    """A date or a time, on the clock of a column unless it has an offset."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError as error:
        raise InputError(f"{flag} has the date {text!r}: {error}. Correct it.") from None
    if dtype == pl.Date and moment.time() == datetime.min.time():
        return pl.lit(moment.date())
    zone = dtype.time_zone if isinstance(dtype, pl.Datetime) else None
    if zone is None and moment.tzinfo is not None:
        raise InputError(
            f"{flag} has the time {text!r}, but its column has no zone. Drop the offset."
        )
    if zone is None:
        return pl.lit(moment)
    if moment.tzinfo is None:
        # Unlike Polars, Python has an instant for a time that a change of the clocks skips.
        moment = moment.replace(tzinfo=ZoneInfo(zone))
    return pl.lit(moment.astimezone(UTC).astimezone(ZoneInfo(zone)))


def _run_on_frames(flag: str, text: str, dtypes: _Dtypes) -> pl.Expr:
    """Leave the SQL to `DataFrame.sql`, which sees the dtypes."""
    run = partial(_select, text)
    try:
        dtype = run([pl.Series(name, dtype=dtype) for name, dtype in dtypes.items()]).dtype
    except pl.exceptions.PolarsError as error:
        raise InputError(f"Cannot compute {flag} {text!r}: {str(error).splitlines()[0]}.") from None
    by_row = outline(flag, text).meta.is_row_separable(schema=pl.Schema(dtypes))
    return pl.map_batches([column(name) for name in dtypes], run, dtype, is_elementwise=by_row)


def _select(text: str, columns: Sequence[pl.Series]) -> pl.Series:
    rows = pl.DataFrame(columns)
    if _WALL_CLOCK.search(re.sub(_QUOTED, "", text)):
        rows = rows.with_columns(pl.selectors.datetime(time_zone="*").dt.replace_time_zone(None))
    return rows.sql(f"SELECT {text} FROM self").to_series()
