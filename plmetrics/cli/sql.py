"""Options in Polars SQL, as expressions."""

import operator
import re
from datetime import UTC, datetime
from functools import reduce

import polars as pl

from plmetrics.cli import dates
from plmetrics.errors import InputError
from plmetrics.inputs.values import column


def split_outside_brackets(text: str, separator: str) -> list[str]:
    """Split SQL at a pattern, but not within quotes or brackets."""
    pieces, start, depth = [], 0, 0
    for token in re.finditer(
        rf"{dates.QUOTED}|[()\[\]]|(?P<separator>{separator})", text, re.IGNORECASE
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
    if bare := dates.without_quotes(text):
        raise InputError(
            f"{flag} has {bare} with no quotes, which SQL reads as arithmetic. Put a date in "
            """single quotes, and the whole option in double ones: "day >= '2025-01-31'"."""
        )
    try:
        return pl.sql_expr(dates.parsable(text))
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"{flag} {text!r} is not an SQL expression: {str(error).splitlines()[0]}. Put text in "
            "single quotes, and a name with a colon or a space in double quotes."
        ) from None


def expression(flag: str, text: str) -> pl.Expr:
    """Parse SQL. What it says of dates is settled later, once the dtypes are known."""
    plain = outline(flag, text)
    names = list(dict.fromkeys(plain.meta.root_names()))
    if not names or not dates.depends_on_dtypes(text):
        return plain
    now = datetime.now(UTC)

    def settled(inputs: list[tuple[pl.Expr, pl.DataType]]) -> pl.Expr:
        dtypes = {name: dtype for name, (_, dtype) in zip(names, inputs, strict=True)}
        return dates.expression_on(text, dtypes, now)

    return pl.pipe_with_dtype([column(name) for name in names], settled)
