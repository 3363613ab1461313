"""The pieces of a page. All their text is plain, and the template escapes it."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from plmetrics.plot.style import Chart

# "notable" is for a difference that is real, and neither good nor bad.
Tone = Literal["", "good", "warn", "notable"]
VERDICT_TONES: dict[str | None, Tone] = {"better": "good", "worse": "warn"}
# A sheet of A4 holds this many columns.
_MOST_COLUMNS = 13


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
    # Whether the last rows matter most, as the latest periods do, and not the first.
    keeps_last: bool = False

    def fitted(self, most_rows: int) -> list["Grid"]:
        """The rows that matter most, in as many tables as it takes to print all columns."""
        room = _MOST_COLUMNS - self.names
        starts = range(self.names, len(self.header), room)
        rows = self.rows[-most_rows:] if self.keeps_last else self.rows[:most_rows]
        parts = []
        for number, start in enumerate(starts, 1):
            names, figures = slice(self.names), slice(start, start + room)
            part = replace(
                self,
                header=self.header[names] + self.header[figures],
                rows=[row[names] + row[figures] for row in rows],
                count=max(self.count, len(self.rows)),
            )
            if len(starts) > 1:
                part = replace(part, caption=f"{self.caption} (part {number} of {len(starts)})")
            parts.append(part)
        return parts


class Matrix(NamedTuple):
    """A confusion matrix, with its four counts as text."""

    title: str
    note: str
    tp: str
    fp: str
    fn: str
    tn: str


class Control(NamedTuple):
    """The threshold control. For each choice it has a name, the counts and a gains table."""

    names: list[str]
    counts: list[dict[str, Any]]
    gains: list[Grid]
    distributions: Chart


@dataclass(frozen=True)
class Section:
    """A part of the page."""

    title: str
    text: list[str]
    charts: list[Chart] = field(default_factory=list)
    matrices: list[Matrix] = field(default_factory=list)
    grids: list[Grid] = field(default_factory=list)
    control: Control | None = None
