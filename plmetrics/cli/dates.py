"""SQL that reads dates and times, given the dtypes of its columns.

`pl.sql_expr` knows no dtypes. It takes `'2025-01-31'` for text, cannot truncate a date, and reads
a column that has a time zone on the clock of UTC. People mean the clock of the column.
"""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, time
from functools import partial, reduce
from zoneinfo import ZoneInfo

import polars as pl

from plmetrics.errors import InputError
from plmetrics.inputs.values import column

Dtypes = Mapping[str, pl.DataType]

QUOTED = r"""'[^']*'|"[^"]*\""""
_MOMENT = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d[\d:.]*(?:Z|[+-]\d\d:?\d\d)?)?"
_LITERAL = re.compile(rf"(?:\b(?:date|timestamp)\s+)?'({_MOMENT})'", re.IGNORECASE)
# Casts and the like that make a date or a time with no zone.
_UNZONED = re.compile(r"(?i)(\bas\s+|::\s*)(date|timestamp|datetime|time)\b|\bcurrent_date\b")
_OPERATORS: dict[str, Callable[[pl.Expr, pl.Expr], pl.Expr]] = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "<>": operator.ne,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


def parsable(text: str) -> str:
    """Replace what cannot be parsed without dtypes by something that reads the same columns."""
    text = re.sub(r"(?i)\bdate_trunc\s*\(\s*'\w+'\s*,", "COALESCE(", text)
    return re.sub(r"(?i)\bat\s+time\s+zone\s+'[^']*'", "", text)


def depends_on_dtypes(text: str) -> bool:
    """Whether SQL would mean something else, or nothing, to `pl.sql_expr`."""
    return _reads_a_clock(text) or parsable(text) != text


def _reads_a_clock(text: str) -> bool:
    return bool(_LITERAL.search(text) or _UNZONED.search(re.sub(QUOTED, "", text)))


def expression_on(text: str, dtypes: Dtypes) -> pl.Expr:
    """Parse SQL for columns of known dtypes."""
    is_parsable = parsable(text) == text
    if is_parsable and not any(dtype.is_temporal() for dtype in dtypes.values()):
        return pl.sql_expr(text)
    if (comparison := _compared_with_literals(text, dtypes)) is not None:
        return comparison
    typed = _LITERAL.sub(_typed_literal, text)
    if is_parsable and not any(map(_zone_of, dtypes.values())):
        return pl.sql_expr(typed)

    has_offset = {_moment(moment).tzinfo is not None for moment in _LITERAL.findall(text)}
    if len(has_offset) > 1:
        raise InputError(f"{text!r} has times with and without an offset. Use one kind.")
    select = partial(_select, typed, in_utc=True in has_offset)
    dtype = select([pl.Series(name, dtype=dtype) for name, dtype in dtypes.items()]).dtype
    by_row = pl.sql_expr(parsable(typed)).meta.is_row_separable(schema=pl.Schema(dtypes))
    return pl.map_batches([column(name) for name in dtypes], select, dtype, is_elementwise=by_row)


def _compared_with_literals(text: str, dtypes: Dtypes) -> pl.Expr | None:
    """A column compared with fixed dates, in the form that lets a scan skip row groups."""
    # With `?` for each date, such SQL is `name >= ?`, `name BETWEEN ? AND ?` or `name IN (?, ?)`.
    shape = re.fullmatch(r'\s*(?:\w+|"[^"]+")\s*(.*?)\s*', _LITERAL.sub("?", text).lower())
    test = "" if shape is None else "".join(shape[1].split())
    moments = _LITERAL.findall(text)
    if test.endswith("?") and test[:-1] in _OPERATORS:
        signs, join = [test[:-1]], operator.and_
    elif test == "between?and?":
        signs, join = [">=", "<="], operator.and_
    elif re.fullmatch(r"in\(\?(,\?)*\)", test):
        signs, join = ["="] * len(moments), operator.or_
    else:
        return None
    ((name, dtype),) = dtypes.items()
    values = (_as_value_of(moment, dtype) for moment in moments)
    tests = (_OPERATORS[sign](column(name), x) for sign, x in zip(signs, values, strict=True))
    return reduce(join, tests)


def _moment(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError as error:
        raise InputError(f"{text!r} is not a date: {error}. Correct it.") from None


def _zone_of(dtype: pl.DataType) -> str | None:
    return dtype.time_zone if isinstance(dtype, pl.Datetime) else None


def _as_value_of(text: str, dtype: pl.DataType) -> pl.Expr:
    """A date or a time, on the clock of a column unless it has an offset."""
    moment, zone = _moment(text), _zone_of(dtype)
    if zone is None and moment.tzinfo is not None:
        raise InputError(f"{text!r} has an offset, but its column has no time zone. Leave it out.")
    if zone is None:
        return pl.lit(moment.date() if dtype == pl.Date and moment.time() == time() else moment)
    # Unlike Polars, Python has an instant even for a time that a change of the clocks skips.
    instant = (moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(zone))).astimezone(UTC)
    return pl.lit(instant.astimezone(ZoneInfo(zone)))


def _typed_literal(literal: re.Match[str]) -> str:
    moment = _moment(literal[1])
    if literal[1] == moment.date().isoformat():
        return f"DATE '{literal[1]}'"
    if moment.tzinfo is not None:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return f"TIMESTAMP '{moment}'"


def _select(text: str, columns: Sequence[pl.Series], *, in_utc: bool) -> pl.Series:
    """Run SQL on what the clocks of some columns show, or else those of UTC."""
    rows = pl.DataFrame(columns)
    if _reads_a_clock(text):
        zoned = pl.selectors.datetime(time_zone="*").as_expr()
        shown = zoned.dt.convert_time_zone("UTC") if in_utc else zoned
        rows = rows.with_columns(shown.dt.replace_time_zone(None))
    if parsable(text) == text:
        return rows.select(pl.sql_expr(text)).to_series()
    return rows.sql(f"SELECT {text} FROM self").to_series()
