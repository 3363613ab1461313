"""`show`: a result table for people to read, in a terminal or a notebook."""

import sys
from html import escape

import polars as pl

from plmetrics.errors import InputError, check_count, with_keyword_hints
from plmetrics.outputs.cells import MOST_ROWS, Head, TextColumn, columns_of, printable
from plmetrics.outputs.chance import ChanceTest
from plmetrics.outputs.terminal import as_text, print_to

_HINT = "Raise `max_rows` to see them."


@with_keyword_hints
def show(table: pl.DataFrame | pl.LazyFrame, *, max_rows: int = MOST_ROWS) -> None:
    """Print a result as the command line does, with every column and each interval by its value.

    In a notebook it is shown as HTML. A note follows if a model ranks worse than chance.

    Args:
        table: The result of any verb.
        max_rows: How many rows to show.

    Examples:
        >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [0.9, 0.4, 0.4, 0.2]})
        >>> plm.show(plm.evaluate(df, "y", "p", metrics="roc_auc"))
        model  n  positives  prevalence  roc_auc
        -----  -  ---------  ----------  -------
        p      4          2      0.5000   0.8750
    """
    if not isinstance(table, pl.DataFrame | pl.LazyFrame):
        raise InputError("`table` is not a Polars DataFrame or LazyFrame. Give a verb's result.")
    check_count("max_rows", max_rows, 1)
    head, chance = Head(table.collect_schema(), max_rows), ChanceTest()
    for batch in [table] if isinstance(table, pl.DataFrame) else table.collect_batches():
        head.add(batch)
        chance.watch(batch)
    notes = [printable(notice) for notice in chance.notices()]
    text = "\n\n".join([as_text(head, _HINT), *notes])
    if _in_notebook():
        page = {"text/plain": text, "text/html": _as_html(head, notes)}
        sys.modules["IPython"].display.display(page, raw=True)
    else:
        print_to(sys.stdout, text)


def _in_notebook() -> bool:
    """Whether a Jupyter kernel runs this code. IPython in a terminal has none."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _as_html(head: Head, notes: list[str]) -> str:
    def cell(tag: str, column: TextColumn, text: str) -> str:
        side = "right" if column.is_number else "left"
        return f'<{tag} style="text-align: {side}; white-space: pre">{escape(text)}</{tag}>'

    columns = columns_of(head.rows)
    headings = "".join(cell("th", column, column.heading) for column in columns)
    cells = ([cell("td", column, text) for text in column.texts] for column in columns)
    rows = "".join(f"<tr>{''.join(row)}</tr>" for row in zip(*cells, strict=True))
    paragraphs = "".join(
        f"<p>{escape(note)}</p>" for note in [head.footnote(_HINT), *notes] if note
    )
    # These classes keep a notebook from reading dollar signs in the user's text as formulas.
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="overflow-x: auto">'
        f"<table><thead><tr>{headings}</tr></thead><tbody>{rows}</tbody></table>{paragraphs}</div>"
    )
