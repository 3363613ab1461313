"""Choosing the dtypes of CSV columns, with as little reading as will make them right.

The first rows suggest a reading of each column. Where later rows could change it, one pass looks
for text that contradicts it, and stops at the first. That text joins the sample, and so on.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import polars as pl

from plmetrics.inputs.values import column
from plmetrics.sources import parsing
from plmetrics.sources.parsing import (
    BOOLEAN,
    COMMA_FLOAT,
    DATE,
    FLOAT,
    INTEGER,
    NOTHING,
    TEXT,
    WHOLE,
    Reading,
)
from plmetrics.sources.storage import READ_ERRORS, Storage
from plmetrics.sources.text import Dialect
from plmetrics.sources.wanted import Wanted

Files = Sequence[tuple[Dialect, Sequence[str]]]
Test = Callable[[pl.Series], pl.Series]
_SAMPLE_ROWS = 2000
_TEXT = pl.col("text")
# 1,234 could be either side of a thousand; only another value can settle which.
_SHOWS_COMMA = _TEXT.str.contains(",") & ~_TEXT.str.contains(r"^\s*-?[1-9]\d{0,2},\d{3}\s*$")


def _where(condition: pl.Expr, texts: pl.Series) -> pl.Series:
    return texts.to_frame("text").select(condition.fill_null(False)).to_series()


@dataclass
class _Column:
    """A column's role, and the texts that have been seen in it."""

    name: str
    key: bool
    number: bool
    # Whether nothing is computed from it, so that its exact dtype cannot show.
    as_is: bool
    commas: bool
    sample: pl.Series

    def contradicts(self, reading: Reading, texts: pl.Series) -> pl.Series:
        """Which texts rule out a reading."""
        texts = texts.alias("text")
        if self.key and not self.number:
            distinct = texts.unique()
            return texts.is_in(distinct.filter(_where(reading.alters(_TEXT), distinct)).implode())
        # Leading zeros make a code.
        found = pl.lit(False) if self.number else _TEXT.str.contains(r"^\s*0\d")
        plain = reading.read_plainly(texts) is not None
        return _where(
            (found if plain else found | reading.refuses(_TEXT)) & _TEXT.is_not_null(), texts
        )

    def reading(self) -> Reading:
        """The first reading that the sample allows."""
        readings = [INTEGER, WHOLE, FLOAT, *[COMMA_FLOAT] * self.commas, BOOLEAN]
        if not self.number:
            readings = [INTEGER, DATE, BOOLEAN, FLOAT] if self.key else [NOTHING, *readings, DATE]
        flaws = {}
        for reading in readings:
            flaws[reading] = self.sample.filter(self.contradicts(reading, self.sample))
            if flaws[reading].is_empty():
                return reading
        if self.number:
            nearest = min(
                (own for own in readings if own.dtype.is_float()), key=lambda own: len(flaws[own])
            )
            raise parsing.unreadable(self.name, flaws[nearest][0], nearest)
        return TEXT

    def settled(self, reading: Reading) -> Reading | None:
        """The reading to use, if text that contradicts it could only be a bad value."""
        if reading == TEXT:
            return reading
        if self.key or not self.as_is:
            return None
        values = self.sample.to_frame("text").select(reading.parse(_TEXT)).to_series().drop_nulls()
        # A label has two values.
        if values.n_unique() < (1 if self.number else 2):
            return None
        if reading in (INTEGER, WHOLE):
            # Fractions may follow, and only they could tell a decimal comma from a point.
            small = (values.cast(pl.Float64).abs() < 1e12).all()
            return FLOAT if small and not self.commas else None
        return reading


def choose_readings(files: Files, wanted: Wanted, storage: Storage) -> dict[str, Reading]:
    """How to read each needed column, the same in all files."""
    names = dict.fromkeys(name for dialect, _ in files for name in dialect.names)
    heads = []
    for dialect, paths in files:
        with storage.reading(paths[0]):
            heads.append(dialect.texts(paths[:1], storage, n_rows=_SAMPLE_ROWS).collect())
    head = pl.concat(heads, how="diagonal")
    commas = all(dialect.separator != "," for dialect, _ in files)
    columns = [
        _Column(n, n in wanted.keys, n in wanted.numbers, wanted.used_as_is(n), commas, head[n])
        for n in names
        if wanted.selectors or n in wanted.names
    ]
    chosen: dict[str, Reading] = {}
    found_in = files[0][1][0]
    while columns:
        with storage.reading(found_in):
            guesses = {own.name: own.reading() for own in columns}
        for own in columns:
            if (reading := own.settled(guesses[own.name])) is not None:
                chosen[own.name] = reading
        columns = [own for own in columns if own.name not in chosen]
        tests = {own.name: partial(own.contradicts, guesses[own.name]) for own in columns}
        if (found := _first(files, tests, storage)) is None:
            chosen |= {own.name: guesses[own.name] for own in columns}
            break
        found_in, rows = found
        for own in columns:
            own.sample = pl.concat([own.sample, rows.get_column(own.name, default=own.sample[:0])])
    for name, reading in chosen.items():
        if reading.decimal_comma and not _first(
            files, {name: partial(_where, _SHOWS_COMMA)}, storage
        ):
            chosen[name] = _ambiguous(name, files, wanted, storage)
    return chosen


def _ambiguous(name: str, files: Files, wanted: Wanted, storage: Storage) -> Reading:
    found = _first(files, {name: partial(_where, _TEXT.str.contains(","))}, storage)
    if found is not None and name in wanted.numbers:
        with storage.reading(found[0]):
            raise parsing.unreadable(name, found[1][name][0], FLOAT)
    return TEXT


def _first(
    files: Files, tests: Mapping[str, Test], storage: Storage
) -> tuple[str, pl.DataFrame] | None:
    """A file and some of its rows in which a column passes its test. Reading stops there."""

    def search(dialect: Dialect, paths: Sequence[str]) -> pl.DataFrame:
        names = [name for name in tests if name in dialect.names]
        passes = (column(n).map_batches(tests[n], pl.Boolean, is_elementwise=True) for n in names)
        rows = dialect.texts(paths, storage).select(map(column, names))
        return rows.filter(pl.any_horizontal(passes)).head(1).collect()

    for dialect, paths in files:
        if tests.keys().isdisjoint(dialect.names):
            continue
        # Usually there is nothing to find, and one query over all files shows it.
        with suppress(*READ_ERRORS):
            if len(paths) > 1 and search(dialect, paths).is_empty():
                continue
        for path in paths:
            with storage.reading(path):
                if (found := search(dialect, [path])).height:
                    return path, found
    return None
