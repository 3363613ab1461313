"""Turning the text of options into the values of keywords."""

import operator
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import polars as pl

from plmetrics.cli import sql
from plmetrics.errors import InputError

Column = str | pl.Expr


@dataclass(frozen=True)
class Context:
    """What a parser may need beside the text."""

    flag: str
    # Which of some texts are the names of columns of the input.
    columns_among: Callable[[Sequence[str]], set[str]]
    keywords: Collection[str] = ()  # Those of all options that were given.


def column(text: str, context: Context) -> Column:
    """A column's name if there is one, and otherwise SQL, named by its `AS` or else as typed."""
    if text.isidentifier() or context.columns_among([text]):
        return text
    # Words alone are more likely a name with a slip in it, which gets a better message as a name.
    is_words = re.fullmatch(r"[\w .:-]*", text) is not None
    try:
        outline = sql.outline(context.flag, text)
    except InputError:
        if is_words:
            return text
        _check_single(text, context)
        raise
    reads = outline.meta.root_names()
    if is_words and reads and not context.columns_among(reads):
        return text
    is_named = outline.meta.is_column() or outline.meta.undo_aliases().meta.ne(outline)
    return sql.expression(context.flag, text).alias(
        outline.meta.output_name() if is_named else text
    )


def columns(texts: Sequence[str], context: Context) -> list[Column]:
    """A column for each use of an option."""
    return [column(text, context) for text in texts]


def metrics(texts: Sequence[str], context: Context) -> Sequence[str]:
    """A metric's name for each use of an option."""
    for text in texts:
        _check_single(text, context)
    return texts


def _check_single(text: str, context: Context) -> None:
    if re.fullmatch(r"[\w.:%]+(,\s*[A-Za-z_][\w.:%]*)+", text):
        repeated = " ".join(f"{context.flag} {name.strip()}" for name in text.split(","))
        raise InputError(f"{context.flag} takes one name at a time. Write {repeated}.")


def groupings(texts: Sequence[str], context: Context) -> list[list[Column]]:
    """Split each `sex,race` into its keys. `overall` has none."""

    def keys_in(text: str) -> list[Column]:
        keys = [key.lstrip() for key in sql.split_outside_brackets(text, ",")]
        return [text] if len(keys) > 1 and context.columns_among([text]) else columns(keys, context)

    return [[] if text == "overall" else keys_in(text) for text in texts]


def condition(texts: Sequence[str], context: Context) -> pl.Expr:
    """One condition, from all uses of an option."""
    return reduce(operator.and_, (sql.condition(context.flag, text) for text in texts))


def objective(text: str, context: Context) -> Column:
    """A metric's name, or else SQL."""
    return text if re.fullmatch(r"\w+(:\S+)?", text) else sql.expression(context.flag, text)


def baseline(text: str, context: Context) -> Column:
    """A model or a key's value, unless it is a comparison of columns of the input."""
    if not re.search(r"(?i)[<>=]|\b(in|between|is|like|not)\b", text):
        return text
    try:
        reads = sql.outline(context.flag, text).meta.root_names()
    except InputError:
        return text
    is_condition = reads and context.columns_among(reads) == {*reads}
    return sql.condition(context.flag, text) if is_condition else text


def pairs(texts: Sequence[str], context: Context) -> dict[str, str]:
    """Split each `name=value`. The text is never shown, since it may be a secret."""
    split = [text.partition("=") for text in texts]
    if not all(name and equals for name, equals, _ in split):
        raise InputError(f"{context.flag} takes NAME=VALUE. Repeat the option for each pair.")
    return {name: value for name, _, value in split}


def group_or_rows(texts: Sequence[str], context: Context) -> dict[str, str] | pl.Expr:
    """A report's reference: a group where there is an audit, and otherwise some rows."""
    return pairs(texts, context) if "sensitive" in context.keywords else condition(texts, context)


def number(text: str, context: Context) -> float:
    """A number. Integers stay integers, which large ones need."""
    try:
        return int(text) if text.lstrip("+-").isdecimal() else float(text)
    except ValueError:
        raise InputError(f"{context.flag} has the value {text!r}. Use a number.") from None


def numbers(texts: Sequence[str], context: Context) -> list[float]:
    """A number for each use of an option."""
    return [number(text, context) for text in texts]


def threshold(texts: Sequence[str], context: Context) -> float | dict[str, float]:
    """One number, or `model=number` for each model."""
    if Path(texts[0]).suffix[1:].isalpha():
        raise InputError(f"{context.flag} takes numbers. Give a table with --threshold-file.")
    split = [text.rpartition("=") for text in texts]
    if all(model for model, _, _ in split):
        return {model: number(value, context) for model, _, value in split}
    if len(texts) > 1:
        raise InputError(f"{context.flag} takes one number, or MODEL=NUMBER for each model.")
    return number(texts[0], context)


def level(text: str, context: Context) -> float | None:
    """The level of intervals, or `none`."""
    return None if text == "none" else float(number(text, context))


def text_or_none(text: str, _: Context) -> str | None:
    """The text, or `None` for `none`."""
    return None if text == "none" else text


def models(names: Sequence[str], _: Context) -> bool | Sequence[str]:
    """The names of some models, or `*` for all."""
    return True if "*" in names else names


def path(text: str, _: Context) -> Path | str:
    """A local path, or a URL."""
    return text if "://" in text else Path(text)


def negation(is_set: bool, _: Context) -> bool:
    """The opposite of a flag."""
    return not is_set
