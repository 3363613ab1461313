"""Turning the text of options into the values of keywords."""

import csv
import re
from collections.abc import Iterable, Sequence

import polars as pl

from plmetrics.errors import InputError
from plmetrics.inputs.values import Threshold, column

_MOMENT = re.compile(
    r"(?<!date )(?<!timestamp )'\d{4}-\d\d-\d\d([ T]\d\d:[\d:.]+)?'", re.IGNORECASE
)


def sql(option: str, text: str) -> pl.Expr:
    """Parse an SQL expression. Beside a date column, `'2025-01-31'` is a date."""
    try:
        plain = pl.sql_expr(text)
        typed = _MOMENT.sub(lambda own: f"{'TIMESTAMP' if own[1] else 'DATE'} {own[0]}", text)
        names = list(dict.fromkeys(plain.meta.root_names()))
        if typed == text or not names:
            return plain
        dated = pl.sql_expr(typed)
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"{option} {text!r} is not an SQL expression: {error}. Put text in single quotes, and "
            "a name with a colon or a space in double quotes."
        ) from None
    return pl.pipe_with_dtype(
        [column(name) for name in names],
        lambda inputs: dated if any(dtype.is_temporal() for _, dtype in inputs) else plain,
    )


def objective(option: str, text: str | None) -> str | pl.Expr | None:
    """A metric's name, or else an SQL expression."""
    return text if text is None or re.fullmatch(r"\w+(:\S+)?", text) else sql(option, text)


def groupings(texts: Iterable[str]) -> list[list[str]]:
    """Split `sex,race` into keys. `overall` has none."""
    keys = (next(csv.reader([text], skipinitialspace=True)) for text in texts)
    return [[] if own == ["overall"] else own for own in keys]


def pairs(option: str, texts: Iterable[str]) -> dict[str, str]:
    """Split each `name=value`. The text is never shown, since it may be a secret."""
    split = [text.partition("=") for text in texts]
    if not all(name and equals for name, equals, _ in split):
        raise InputError(f"{option} takes NAME=VALUE. Repeat the option for each pair.")
    return {name: value for name, _, value in split}


def number(text: str) -> float:
    """A threshold. Integers stay integers, which large ones need."""
    try:
        return int(text) if text.lstrip("+-").isdecimal() else float(text)
    except ValueError:
        raise InputError(f"--threshold has the value {text!r}. Use a number.") from None


def threshold(texts: Sequence[str] | None) -> Threshold | None:
    """One number, or `model=number` for each model."""
    split = [text.rpartition("=") for text in texts or ()]
    if all(model for model, _, _ in split):
        return {model: number(value) for model, _, value in split} or None
    if len(split) > 1:
        raise InputError("--threshold takes one number, or MODEL=NUMBER for each model.")
    return number(split[0][2])
