"""Reading the sheet of a workbook that has the wanted columns."""

from importlib.util import find_spec
from typing import Any

import polars as pl

from plmetrics.errors import InputError
from plmetrics.sources.text import header
from plmetrics.sources.wanted import Wanted


def read_workbook(contents: bytes, wanted: Wanted) -> pl.DataFrame:
    """The rows below the first header that names the most wanted columns."""
    if find_spec("fastexcel") is None:
        raise InputError("Excel files need an extra. Run: pip install 'plmetrics[excel]'")
    import fastexcel

    try:
        sheet, row = _find_header(contents, fastexcel.read_excel(contents).sheet_names, wanted)
        rows = _sheet(contents, sheet, read_options={"header_row": row})
        names = header.distinct_names(header.as_wanted(rows.columns, wanted.names), wanted.names)
        for found, name in zip(rows.columns, names, strict=True):
            if name in wanted.numbers and rows[found].dtype == pl.String:
                # Where some cells are text, the reader rounds the others to nine decimals.
                options = {"header_row": row, "dtypes": {found: "float"}}
                numbers = _sheet(contents, sheet, read_options=options)[found]
                rows = rows.with_columns(numbers.cast(pl.String).fill_null(rows[found]))
    except fastexcel.FastExcelError as error:
        raise OSError(str(error).partition("\n")[0]) from None
    rows.columns = list(names)
    return rows.remove(pl.all_horizontal(pl.all().is_null())) if names else rows


def _find_header(contents: bytes, sheets: list[str], wanted: Wanted) -> tuple[str, int]:
    """The sheet and the row."""
    options = {"skip_rows": 0, "n_rows": header.HEAD_LINES, "dtypes": "string"}
    best, best_matches = (sheets[0], 0), -1
    for sheet in sheets:
        head = _sheet(contents, sheet, has_header=False, read_options=options)
        for index, row in enumerate(head.rows()):
            names = header.as_wanted([name or "" for name in row], wanted.names)
            matches = len({*names} & {*wanted.names})
            if any(names) and matches > best_matches:
                best, best_matches = (sheet, index), matches
        if best_matches == len(wanted.names):
            break
    return best


def _sheet(contents: bytes, name: str, **options: Any) -> pl.DataFrame:
    options |= {"infer_schema_length": None, "drop_empty_rows": False, "raise_if_empty": False}
    return pl.DataFrame(pl.read_excel(contents, sheet_name=name, **options))
