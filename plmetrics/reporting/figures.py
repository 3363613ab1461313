"""Numbers and names as they are written on the page."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from plmetrics.plot.words import text_of

UNDEFINED = "n/a"


def decimal(value: float | None, sign: str = "") -> str:
    """Three decimals, or two digits of a value that those would hide."""
    if value is None:
        return UNDEFINED
    return format(value, sign + (".2g" if 0 < abs(value) < 0.001 else ",.3f"))


def ratio(value: float | None) -> str:
    """A ratio, with a third decimal where two would round it up to four fifths."""
    return UNDEFINED if value is None else format(value, ".3f" if 0.79 < value < 0.8 else ",.2f")


def percent(value: float | None) -> str:
    """A share, with enough digits to tell small ones apart."""
    if value is None:
        return UNDEFINED
    digits = min(1 - math.floor(math.log10(100 * value)), 6) if 0 < value < 0.01 else 1
    return f"{value:.{digits}%}"


def amount(value: float | None) -> str:
    """A count, or a sum of weights."""
    if value is None:
        return UNDEFINED
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"


def p_value(value: float | None) -> str:
    """A p-value, without false precision."""
    return "< 0.001" if value is not None and value < 0.001 else decimal(value)


def interval(row: Mapping[str, Any], name: str, style: Any = decimal) -> str:
    """The interval of a column, or nothing if it has none."""
    lower, upper = row.get(f"{name}_lower"), row.get(f"{name}_upper")
    return "" if None in (lower, upper) or lower == upper else f"{style(lower)} to {style(upper)}"


def quoted(name: object) -> str:
    """A name from the data within a sentence."""
    return f"“{text_of(name, 240)}”"


def series(texts: Iterable[str], most: int = 4) -> str:
    """Some things within a sentence, of which only the first few are named."""
    items = [*texts]
    if len(items) > most:
        items[most - 1 :] = [f"{len(items) - most + 1:,} others"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
