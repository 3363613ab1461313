"""Finding the separator and header of a CSV file, and scanning it as text."""

import csv
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import polars as pl

from plmetrics.errors import InputError
from plmetrics.inputs.values import column
from plmetrics.sources.storage import Storage

_HEAD_LINES = 40
# The sniffer's time grows faster than its text.
_SNIFFED = 2000


@dataclass(frozen=True)
class Dialect:
    """A CSV file's separator, the number of lines above its rows, and its columns."""

    separator: str
    skip: int
    names: tuple[str, ...]
    newline: str = "\n"

    def texts(self, paths: Sequence[str], storage: Storage, **options: Any) -> pl.LazyFrame:
        """All columns as text."""
        # By default Polars reads hundreds of megabytes ahead, whatever the memory limit.
        os.environ.setdefault("POLARS_CSV_CHUNK_SIZE", str(1 << 21))
        return pl.scan_csv(
            list(paths),
            separator=self.separator,
            eol_char=self.newline,
            skip_lines=self.skip,
            has_header=False,
            schema=dict.fromkeys(self.names, pl.String),
            truncate_ragged_lines=False,
            missing_columns="insert",
            raise_if_empty=False,
            glob=False,
            **storage.keywords,
            **options,
        )

    def scan(self, paths: Sequence[str], storage: Storage, **options: Any) -> pl.LazyFrame:
        """The rows that are not empty."""
        # Polars notices a row with too many fields only when it reads every column.
        first, *others = map(column, self.names)
        filled = [first.str.strip_chars() != "", *(own != "" for own in others)]
        return self.texts(paths, storage, **options).filter(pl.any_horizontal(filled))


def sniff(path: str, wanted: Collection[str], keys: Collection[str], storage: Storage) -> Dialect:
    """Find the header: the first line that names the most `wanted` columns, in any case.

    The hive `keys` need not be among them.
    """
    head = pl.scan_lines(path, n_rows=_HEAD_LINES, glob=False, **storage.keywords).collect()
    text = "\n".join(head.to_series()).removeprefix("\ufeff")
    if "\0" in text[:4]:
        raise InputError("The file is not UTF-8 text. Save it as UTF-8.")
    newline = "\r" if "\r" in text.partition("\n")[0] else "\n"
    headers = []
    for header in _headers(text.split(newline, _HEAD_LINES)[:_HEAD_LINES], wanted):
        headers.append(header)
        if wanted and {*header.names, *keys} >= {*wanted}:
            break
    if not headers:
        raise InputError("The file is empty. Remove it, or give it a header.")
    best = max(headers, key=lambda own: (len({*own.names} & {*wanted}), len(own.names) > 1))
    if repeated := [name for name in wanted if best.names.count(name) > 1]:
        raise InputError(f"Two columns are named {repeated[0]!r}. Rename one of them.")
    names = (
        name if name and best.names.count(name) == 1 else f"column_{index + 1}"
        for index, name in enumerate(best.names)
    )
    return replace(best, names=tuple(names), newline=newline)


def _headers(lines: Sequence[str], wanted: Collection[str]) -> Iterator[Dialect]:
    """Each line as a header."""
    spelt = {name.casefold(): name for name in wanted}
    for skip, line in enumerate(lines):
        # The rows below settle a header that holds two separators, unless they are irregular.
        for sample in (line, "\n".join(lines[skip : skip + 5])) if line.strip() else ():
            separator = _separator(sample[:_SNIFFED])
            rest = (f"{own}\n" for own in lines[skip:])
            fields = csv.reader(rest, delimiter=separator, skipinitialspace=True)
            try:
                found = [name.strip() for name in next(fields)]
            except csv.Error:
                continue
            names = (n if (own := spelt.get(n.casefold(), n)) in found else own for n in found)
            yield Dialect(separator, skip + fields.line_num, tuple(names))


@lru_cache(maxsize=64)
def _separator(sample: str) -> str:
    try:
        return csv.Sniffer().sniff(sample, ",;\t|").delimiter
    except csv.Error:
        return ","
