"""The pieces of a page. All their text is plain, and the template escapes it."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from plmetrics.plot.figure import Chart

Tone = Literal["", "good", "warn"]


class Finding(NamedTuple):
    """A conclusion, and the sentences that back it."""

    topic: str
    headline: str
    details: list[str]
    tone: Tone = ""


class Cell(NamedTuple):
    """A table's cell, with smaller text below it."""

    text: str
    below: str = ""
    tone: Tone = ""


@dataclass(frozen=True)
class Grid:
    """A table whose first columns hold `names`, and whose others hold numbers."""

    caption: str
    header: list[str]
    rows: list[list[Cell]]
    names: int = 1
    # The number of rows before any were left out.
    count: int = 0


@dataclass(frozen=True)
class Section:
    """A part of the page."""

    title: str
    text: list[str]
    charts: list[Chart] = field(default_factory=list)
    matrices: list[dict[str, str]] = field(default_factory=list)
    grids: list[Grid] = field(default_factory=list)
