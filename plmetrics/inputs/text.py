"""Reading CSV files and hive keys, whose values are text until they are typed."""

import csv
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from plmetrics.errors import InputError
from plmetrics.inputs.paths import Storage

_HEAD_LINES = 60
_NOT_AVAILABLE = ["", "na", "n/a", "#n/a", "null", "none", "\\n"]


def _tidy(text: pl.Expr) -> pl.Expr:
    text = text.str.strip_chars()
    return pl.when(~text.str.to_lowercase().is_in(_NOT_AVAILABLE)).then(text)


def parse(text: pl.Expr, dtype: pl.DataType, *, decimal_comma: bool = False) -> pl.Expr:
    """Read text as a dtype, with null where it cannot be."""
    if dtype == pl.String:
        return text
    text = text.str.strip_chars()
    if dtype == pl.Boolean:
        truth = {"true": True, "false": False}
        return text.str.to_lowercase().replace_strict(truth, default=None, return_dtype=pl.Boolean)
    if dtype == pl.Date:
        return text.str.to_date("%Y-%m-%d", strict=False)
    if decimal_comma:
        text = text.str.replace(",", ".", literal=True)
    return text.cast(dtype, strict=False)


def key_dtype(
    texts: pl.Series, dtypes: Sequence[pl.DataType] = (pl.Int64(), pl.Date())
) -> pl.DataType:
    """The first dtype that writes every key back as it was, so that no two merge; or String."""
    text = pl.col("text")
    frame = texts.drop_nulls().to_frame("text")
    for dtype in dtypes if frame.height else ():
        written = text.str.to_lowercase() if dtype == pl.Boolean else text
        if frame.select(parse(text, dtype).cast(pl.String).eq_missing(written).all()).item():
            return dtype
    return pl.String()


@dataclass(frozen=True)
class TextFile:
    """A CSV file, and the separator and header that it was found to have."""

    path: str
    separator: str
    skip: int
    names: tuple[str, ...]

    def scan(self, storage: Storage) -> pl.LazyFrame:
        """All columns as text, without the empty rows."""
        rows = pl.scan_csv(
            self.path,
            separator=self.separator,
            skip_lines=self.skip,
            infer_schema=False,
            with_column_names=lambda _: list(self.names),
            truncate_ragged_lines=False,
            glob=False,
            **storage.keywords,
        )
        return rows.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))


def sniff(path: str, wanted: Collection[str], storage: Storage) -> TextFile:
    """Find the header: the first line that names the most `wanted` columns, in any case."""
    try:
        head = pl.scan_lines(path, n_rows=_HEAD_LINES, glob=False, **storage.keywords).collect()
    except pl.exceptions.ComputeError as error:
        if "utf" not in str(error).lower():
            raise
        raise InputError(f"{storage.redact(path)!r} is not UTF-8 text. Save it as UTF-8.") from None
    lines = [line.removeprefix("\ufeff") for line in head.to_series()]
    spelt = {name.casefold(): name for name in wanted}

    def header(skip: int) -> TextFile:
        try:
            separator = csv.Sniffer().sniff(lines[skip], ",;\t|").delimiter
        except csv.Error:
            separator = ","
        found = [name.strip() for name in next(csv.reader([lines[skip]], delimiter=separator))]
        names = [
            name if (own := spelt.get(name.casefold(), name)) in found else own for name in found
        ]
        return TextFile(path, separator, skip, tuple(names))

    headers = [header(skip) for skip, line in enumerate(lines) if line.strip()]
    if not headers:
        raise InputError(f"{storage.redact(path)!r} is empty. Remove it, or give it a header.")
    best = max(headers, key=lambda own: len({*own.names} & {*wanted}) or -1 / len(own.names))
    if repeated := [name for name in wanted if best.names.count(name) > 1]:
        raise InputError(
            f"{storage.redact(path)!r} has two columns named {repeated[0]!r}. Rename one of them."
        )
    names = (
        name if name and best.names.count(name) == 1 else f"column_{index + 1}"
        for index, name in enumerate(best.names)
    )
    return TextFile(path, best.separator, best.skip, tuple(names))


def infer_columns(
    texts: pl.LazyFrame, keys: Collection[str], numbers: Collection[str], *, commas: bool
) -> dict[str, pl.Expr]:
    """Choose each column's dtype from all of its values, and give the expressions that parse it.

    `numbers` must be numbers. With `commas`, a decimal comma is accepted.
    """
    readings = [
        (pl.Int64(), False),
        (pl.Float64(), False),
        (pl.Boolean(), False),
        (pl.Date(), False),
    ]
    readings += [(pl.Float64(), True)] * commas
    chosen = {}
    for name in texts.collect_schema():
        column = pl.selectors.by_name(name).as_expr()
        own = texts.select(column.alias("text"))
        if name in keys:
            dtypes = (pl.Int64(), pl.Date(), pl.Boolean(), pl.Float64())
            chosen[name] = parse(column, key_dtype(own.unique().collect().to_series(), dtypes))
            continue
        chosen[name], flaws = column, []
        for dtype, comma in readings:
            flaw = _first_flaw(own, dtype, comma=comma, codes=name not in numbers)
            if flaw is None:
                chosen[name] = parse(column, dtype, decimal_comma=comma)
                break
            flaws.append(flaw)
        else:
            if name in numbers:
                raise InputError(
                    f"The column {name!r} has the value {flaws[1]!r}, which is not plainly a number. "
                    "Correct it; write decimals with a point, and no thousands separator or unit."
                )
    return chosen


def _first_flaw(texts: pl.LazyFrame, dtype: pl.DataType, *, comma: bool, codes: bool) -> str | None:
    """The first value that rules a dtype out. Reading stops there."""
    text = pl.col("text")
    flawed = parse(text, dtype, decimal_comma=comma).is_null()
    if codes:
        flawed |= text.str.contains(r"^0\d")
    flaws = texts.filter(flawed).filter(_tidy(text).is_not_null())
    if comma:
        # 1,234 could be either side of a thousand; only another value can settle which.
        settles = text.str.contains(",") & ~text.str.contains(r"^\s*-?[1-9]\d{0,2},\d{3}\s*$")
        if texts.filter(settles).head(1).collect().is_empty():
            flaws = texts.filter(text.str.contains(",") | flawed)
    found: Mapping[int, str] = dict(enumerate(flaws.head(1).collect().to_series()))
    return found.get(0)
