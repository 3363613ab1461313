"""Numbers and names as they are written on the page."""

import math
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any

UNDEFINED = "n/a"
Style = Callable[[float | None], str]


def decimal(value: float | None, sign: str = "") -> str:
    """Three decimals, or two digits of a value that those would hide."""
    if value is None:
        return UNDEFINED
    return format(value, sign + (".2g" if 0 < abs(value) < 0.001 else ",.3f"))


def ratio(value: float | None) -> str:
    """A ratio with two decimals. One that is just below four fifths is not rounded up to it."""
    if value is None:
        return UNDEFINED
    return f"{min(value, 0.799):.3f}" if 0.79 < value < 0.8 - 1e-12 else f"{value:,.2f}"


def percent(value: float | None) -> str:
    """A share, with enough digits to tell it from none and from all."""
    if value is None:
        return UNDEFINED
    margin = min(value, 1 - value)
    digits = min(1 - math.floor(math.log10(100 * margin)), 6) if 1e-12 < margin < 0.01 else 1
    return f"{value:.{digits}%}"


def amount(value: float | None) -> str:
    """A count, or a sum of weights."""
    if value is None:
        return UNDEFINED
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"


def score(value: float | None) -> str:
    """A threshold, in the score's units."""
    if value is None:
        return UNDEFINED
    if 1e-9 <= abs(value) < 1e-4:
        return format(Decimal(f"{value:.7g}"), "f")
    return format(value, ".15g" if value % 1 == 0 else ".7g")


def p_value(value: float | None) -> str:
    """A p-value, without false precision."""
    return "< 0.001" if value is not None and value < 0.001 else decimal(value)


def p_clause(value: float | None) -> str:
    """A p-value to end a sentence with."""
    if value is None:
        return ""
    return f" (p {p_value(value)})" if value < 0.001 else f" (p = {p_value(value)})"


def interval(row: Mapping[str, Any], name: str | None, style: Style = decimal) -> str:
    """The interval of a column, or nothing if it has none. With no name, the row has only one."""
    prefix = "" if name is None else f"{name}_"
    lower, upper = row.get(f"{prefix}lower"), row.get(f"{prefix}upper")
    return "" if None in (lower, upper) or lower == upper else f"{style(lower)} to {style(upper)}"


def interval_clause(row: Mapping[str, Any], name: str | None, style: Style = decimal) -> str:
    """The same, to follow a figure in a sentence."""
    text = interval(row, name, style)
    return f" (interval {text})" if text else ""


def quoted(name: str) -> str:
    """A name from the data within a sentence."""
    return f"“{name}”"


def listed(texts: Iterable[str], most: int = 4) -> str:
    """Some things within a sentence, of which only the first few are named."""
    items = list(texts)
    if len(items) > most:
        items[most - 1 :] = [f"{len(items) - most + 1:,} others"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
