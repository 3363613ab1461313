"""Printing a result table so that it reads well in a narrow terminal."""

import shutil
from collections.abc import Iterator, Sequence
from typing import TextIO

import polars as pl
from rich.cells import cell_len, chop_cells

from plmetrics.cli.cells import Cells, figures_of, keys_of, printable

MOST_ROWS = 60
_GAP = "  "


class Head:
    """The first rows of a table that arrives in batches, and the number of all its rows."""

    def __init__(self, schema: pl.Schema) -> None:
        self.rows, self.count = pl.DataFrame(schema=schema), 0

    def add(self, batch: pl.DataFrame) -> None:
        """Take in the next rows."""
        if self.count < MOST_ROWS:
            self.rows = pl.concat([self.rows, batch[self.rows.columns]]).head(MOST_ROWS)
        self.count += batch.height


def show(head: Head, title: str | None, file: TextIO, hint: str = "") -> None:
    """Print a table, and say how many of its rows are left out."""
    width = shutil.get_terminal_size().columns
    blocks = [] if title else ["The result has no rows."]
    if head.count:
        panels = _panels(keys_of(head.rows), figures_of(head.rows), width)
        blocks = ["\n".join(_lines(keys, figures, width)) for keys, figures in panels]
    if left := head.count - head.rows.height:
        blocks.append(f"{left:,} of {head.count:,} rows are left out. {hint}".rstrip())
    text = (f"\n{printable(title)}\n" if title else "") + "\n\n".join(blocks)
    print(text.encode(file.encoding, "backslashreplace").decode(file.encoding), file=file)


def _width(*columns: Cells) -> int:
    widths = (max(map(cell_len, [own.heading, *own.texts])) for own in columns)
    return sum(width + len(_GAP) for width in widths) - len(_GAP)


def _panels(
    keys: list[Cells], sets: list[list[Cells]], width: int
) -> Iterator[tuple[list[Cells], list[Cells]]]:
    """Fit a table to a width: as it is, on its side, or in panels that each repeat the keys."""
    columns = [*keys, *(own for members in sets for own in members)]
    turned = zip(*([own.heading, *own.texts] for own in columns), strict=True)
    names, *rows = (Cells(heading, texts) for heading, *texts in turned)
    if _width(*columns) > width >= _width(names, *rows):
        yield [names], rows
        return
    panel: list[Cells] = []
    for members in sets:
        if _width(*keys, *members) > width:
            # Apart, a difference and a ratio need the name of their metric.
            first, *others = members
            pieces = [[first], *([Cells(f"{first.heading}_{h}", texts)] for h, texts in others)]
        else:
            pieces = [members]
        for piece in pieces:
            if panel and _width(*keys, *panel, *piece) > width:
                yield keys, panel
                panel = []
            panel += piece
    yield keys, panel


def _lines(keys: Sequence[Cells], figures: Sequence[Cells], width: int) -> Iterator[str]:
    """Lay out keys on the left and figures on the right. Long keys fold."""
    columns = [*keys, *figures]
    widths = [_width(own) for own in columns]
    for _ in range(min(_width(*columns) - width, sum(widths[: len(keys)]) - 6 * len(keys))):
        widths[max(range(len(keys)), key=widths.__getitem__)] -= 1
    headings, rules = [own.heading for own in columns], ["-" * own for own in widths]
    for row in (headings, rules, *zip(*(own.texts for own in columns), strict=True)):
        folded = [chop_cells(text, max(own, 1)) for text, own in zip(row, widths, strict=True)]
        for line in range(max(map(len, folded))):
            cells = []
            for index, (own, room) in enumerate(zip(folded, widths, strict=True)):
                text = own[line] if line < len(own) else ""
                space = " " * (room - cell_len(text))
                cells.append(text + space if index < len(keys) else space + text)
            yield _GAP.join(cells).rstrip()
