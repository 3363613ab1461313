"""Laying out a result table so that it reads well in a narrow terminal."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TextIO

from rich.cells import cell_len, chop_cells

from plmetrics.outputs.cells import Head, TextColumn, figures_of, keys_of

_GAP = "  "
# Folding leaves the keys this many characters each, on average.
_NARROWEST_KEY = 6

# Keys, and the figures that stand beside them.
Panel = tuple[list[TextColumn], list[TextColumn]]


def as_text(head: Head, hint: str = "") -> str:
    """Lay out a table, and say how many of its rows are left out."""
    if not head.count:
        return "The result has no rows."
    width = shutil.get_terminal_size().columns
    panels = _panels(keys_of(head.rows), figures_of(head.rows), width)
    blocks = ["\n".join(_lines(keys, figures, width)) for keys, figures in panels]
    return "\n\n".join([*blocks, head.footnote(hint)]).rstrip()


def print_to(file: TextIO, text: str) -> None:
    """Print text, with escapes for the characters that a file's encoding lacks."""
    encoding = file.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=file)


def _width(*columns: TextColumn) -> int:
    widths = (max(map(cell_len, [column.heading, *column.texts])) for column in columns)
    return sum(width + len(_GAP) for width in widths) - len(_GAP)


def _panels(keys: list[TextColumn], sets: list[list[TextColumn]], width: int) -> Iterator[Panel]:
    """Fit a table to a width: as it is, on its side, or in panels that each repeat the keys."""
    columns = [*keys, *(column for related in sets for column in _shortened(related))]
    turned = zip(*([column.heading, *column.texts] for column in columns), strict=True)
    headings, *rows = (TextColumn(heading, texts) for heading, *texts in turned)
    if _width(*columns) > width >= _width(headings, *rows):
        yield [headings], rows
        return
    panel: list[TextColumn] = []
    for related in sets:
        together = _shortened(related)
        fits = _width(*keys, *together) <= width
        for piece in [together] if fits else [[column] for column in related]:
            if panel and _width(*keys, *panel, *piece) > width:
                yield keys, panel
                panel = []
            panel += piece
    yield keys, panel


def _shortened(related: list[TextColumn]) -> list[TextColumn]:
    """Beside their metric, a difference and a ratio need not repeat its name."""
    metric, *others = related
    prefix = f"{metric.heading}_"
    return [
        metric,
        *(replace(other, heading=other.heading.removeprefix(prefix)) for other in others),
    ]


def _lines(keys: Sequence[TextColumn], figures: Sequence[TextColumn], width: int) -> Iterator[str]:
    """Lay out keys on the left and figures on the right. Long keys fold."""
    columns = [*keys, *figures]
    widths = [_width(column) for column in columns]
    spare = sum(widths[: len(keys)]) - _NARROWEST_KEY * len(keys)
    for _ in range(min(_width(*columns) - width, spare)):
        widest_key = max(range(len(keys)), key=widths.__getitem__)
        widths[widest_key] -= 1

    headings, rules = [column.heading for column in columns], ["-" * room for room in widths]
    for row in (headings, rules, *zip(*(column.texts for column in columns), strict=True)):
        folded = [chop_cells(text, max(room, 1)) for text, room in zip(row, widths, strict=True)]
        for line in range(max(map(len, folded))):
            cells = []
            for index, (pieces, room) in enumerate(zip(folded, widths, strict=True)):
                text = pieces[line] if line < len(pieces) else ""
                space = " " * (room - cell_len(text))
                cells.append(text + space if index < len(keys) else space + text)
            yield _GAP.join(cells).rstrip()
