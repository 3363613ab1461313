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
from plmetrics.sources.text.readings import date_readings

Dtypes = Mapping[str, pl.DataType]

QUOTED = r"""'[^']*'|"[^"]*\""""
_MOMENT = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d[\d:.]*(?:Z|[+-]\d\d:?\d\d)?)?"
_LITERAL = re.compile(rf"(?:\b(?:date|timestamp)\s+)?'({_MOMENT})'", re.IGNORECASE)
_CAST_LITERAL = re.compile(
    r"(?i)\bcast\s*\(\s*('\d{4}-\d\d-\d\d')\s+as\s+date\s*\)|('\d{4}-\d\d-\d\d')\s*::\s*date\b"
)
# Casts and the like that make a date or a time with no zone.
_UNZONED = re.compile(
    r"(?i)(\bas\s+|::\s*)(date|timestamp|datetime|time)\b|\bcurrent_date\b|\bdate\s*\("
)
_NOW = re.compile(rf"(?P<quoted>{QUOTED})|(?i:\bnow\s*\(\s*\)|\bcurrent_timestamp\b)")
_BARE_DATE = re.compile(
    r"(?i)(?:[<>=]|\bin\s*\(|\bbetween)\s*(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/]\d\d?[-/]\d{4})\b"
)
# Such as `day >= 20250131`, where Polars would count days since 1970.
_DATE_AS_NUMBER = re.compile(r'(?i)^\s*(\w+|"[^"]+")\s*([<>=!]+|between\b)\s*(19|20)\d{6}\b.*')
# A day, a month or its name comes first, or the marks are not hyphens.
_OTHER_SPELLING = r"^(\d\d?[-/. ]\w+[-/. ]\d\d|[A-Za-z]{3,9} \d\d?,? \d{4}|\d{4}[/.]\d\d?[/.]\d)"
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


def without_quotes(text: str) -> str | None:
    """The first date that has lost its quotes, as they easily are in a shell."""
    bare = _BARE_DATE.search(re.sub(QUOTED, "", text))
    return None if bare is None else bare[1]


def depends_on_dtypes(text: str) -> bool:
    """Whether SQL would mean something else, or nothing, to `pl.sql_expr`."""
    return _reads_a_clock(text) or parsable(text) != text or bool(_DATE_AS_NUMBER.search(text))


def _reads_a_clock(text: str) -> bool:
    code = re.sub(QUOTED, "", text)
    return bool(_LITERAL.search(text) or _UNZONED.search(code) or _NOW.search(code))


def expression_on(text: str, dtypes: Dtypes, now: datetime) -> pl.Expr:
    """Parse SQL for columns of known dtypes."""
    if all(dtype.is_temporal() for dtype in dtypes.values()) and _DATE_AS_NUMBER.search(text):
        raise InputError(f"{text!r} compares dates with a number. Write a date as '2025-01-31'.")
    text = _CAST_LITERAL.sub(r"DATE \1\2", text)
    if (comparison := _compared_with_literals(text, dtypes)) is not None:
        return comparison
    result = _computed_on_clocks(text, dtypes, now)
    for name, dtype in dtypes.items():
        if dtype == pl.String and _is_compared_with_date(text, name):
            result = pl.when(_is_checked_text(name).is_not_null()).then(result)
    return result


def _is_compared_with_date(text: str, name: str) -> bool:
    """Whether SQL compares a column, as it is, with a fixed date."""
    shape, quoted = _LITERAL.sub("?", text), rf'(?<!\w)"?{re.escape(name)}"?(?!\w)'
    test = r"\s*(?:[<>=!]+|(?i:(?:not\s+)?(?:between|in\s*\()))\s*"
    return bool(re.search(rf"{quoted}{test}\?|\?{test}{quoted}", shape))


def _computed_on_clocks(text: str, dtypes: Dtypes, now: datetime) -> pl.Expr:
    """Any SQL, with typed dates and with each zoned column read on its own clock."""
    is_zoned = any(map(_zone_of, dtypes.values()))
    text = _with_date_casts(text, dtypes)
    if is_zoned:
        text = _NOW.sub(lambda found: found["quoted"] or f"'{now.isoformat()}'", text)
    typed = _with_typed_literals(text, dtypes)
    if parsable(text) == text and not is_zoned:
        return pl.sql_expr(typed)

    has_offset = {_moment(moment).tzinfo is not None for moment in _LITERAL.findall(text)}
    if len(has_offset) > 1:
        raise InputError(f"{text!r} has times with and without an offset. Use one kind.")
    select = partial(_select, typed, in_utc=True in has_offset)
    dtype = select(pl.DataFrame(schema=dtypes).get_columns()).dtype
    by_row = pl.sql_expr(parsable(typed)).meta.is_row_separable(schema=pl.Schema(dtypes))
    return pl.map_batches([column(name) for name in dtypes], select, dtype, is_elementwise=by_row)


def _with_date_casts(text: str, dtypes: Dtypes) -> str:
    """Let `DATE(name)` take a time, as it does in other SQL. In Polars it takes only text."""
    for name, dtype in dtypes.items():
        if dtype.is_temporal():
            call = rf'\b(?i:date)\s*\(\s*("?{re.escape(name)}"?)\s*\)'
            text = re.sub(call, r"CAST(\1 AS DATE)", text)
    return text


def _with_typed_literals(text: str, dtypes: Dtypes) -> str:
    """Mark `'2025-01-31'` as a date, unless the SQL compares it with text."""

    def computes(sql: str) -> bool:
        try:
            _select(sql, pl.DataFrame(schema=dtypes).get_columns(), in_utc=False)
        except pl.exceptions.PolarsError:
            return False
        return True

    typed = _LITERAL.sub(_typed_literal, text)
    if any(dtype.is_temporal() for dtype in dtypes.values()) and computes(typed):
        return typed
    return next(filter(computes, [text, typed, _LITERAL.sub(r"'\1'", text)]), typed)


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
    if dtype.is_temporal():
        values = [_as_value_of(moment, dtype) for moment in moments]
    elif dtype == pl.String:
        values = [pl.lit(moment) for moment in moments]
    else:
        return None
    tests = (_OPERATORS[sign](column(name), x) for sign, x in zip(signs, values, strict=True))
    comparison = reduce(join, tests)
    return comparison if dtype.is_temporal() else _if_in_iso_order(comparison, name)


def _if_in_iso_order(comparison: pl.Expr, name: str) -> pl.Expr:
    """A comparison of text with dates, which checks the text as it goes."""
    # Row groups can still be skipped, but not those whose text does not start with a year.
    lacks_a_year = ~column(name).is_between(pl.lit("1900"), pl.lit("2100"))
    # Unlike a second condition, the equality makes Polars check the rows that fail the first.
    return (comparison | lacks_a_year) & (comparison == _is_checked_text(name))


def _is_checked_text(name: str) -> pl.Expr:
    """Whether a row has text. Refuses any like `29/03/2025`, which does not sort as dates do."""

    def checked(texts: pl.Series) -> pl.Series:
        if len(spelt := texts.filter(texts.str.contains(_OTHER_SPELLING))):
            fitting = (
                reading.date_format
                for reading in date_readings(spelt[0])
                if spelt.to_frame().select(reading.holds(pl.first()).all()).item()
            )
            raise InputError(
                f"The column {name!r} has dates as text, such as {spelt[0]!r}. Give their format "
                f"in the SQL, such as DATE({name}, '{next(fitting, '%d/%m/%Y')}')."
            )
        return texts.is_not_null()

    return column(name).map_batches(checked, pl.Boolean, is_elementwise=True)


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
