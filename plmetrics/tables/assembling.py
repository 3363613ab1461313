"""Giving the frames that a verb's work yields the columns of its table."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import polars as pl

# Smaller frames are joined first. Each slice lacks the keys of all others, and filling those in
# frame by frame would take time in the square of the number of slices.
_BATCH_ROWS = 10_000


def assembled(
    frames: Iterable[pl.DataFrame], schema: pl.Schema, result: pl.Schema
) -> Iterator[pl.DataFrame]:
    """Yield the rows with the columns of `schema`, null where absent, and the names of `result`."""
    for batch in _batches(frames):
        pieces: dict[str, list[pl.Series]] = defaultdict(list)
        filled: dict[str, int] = defaultdict(int)
        height = 0
        for frame in batch:
            for column in frame.get_columns():
                if (name := column.name) in schema:
                    if filled[name] < height:
                        pieces[name].append(_nulls(height - filled[name], schema[name]))
                    is_right = column.dtype == schema[name]
                    pieces[name].append(column if is_right else column.cast(schema[name]))
                    filled[name] = height + frame.height
            height += frame.height
        columns = {}
        for (name, dtype), shown in zip(schema.items(), result, strict=True):
            if filled[name] < height:
                pieces[name].append(_nulls(height - filled[name], dtype))
            first, *others = pieces[name]
            columns[shown] = pl.concat([first, *others]) if others else first
        yield pl.DataFrame(columns)


def _nulls(count: int, dtype: pl.DataType) -> pl.Series:
    return pl.Series(dtype=dtype).clear(count)


def _batches(frames: Iterable[pl.DataFrame]) -> Iterator[list[pl.DataFrame]]:
    batch, height = [], 0
    for frame in frames:
        if frame.height:
            batch.append(frame)
            height += frame.height
        if height >= _BATCH_ROWS:
            yield batch
            batch, height = [], 0
    if batch:
        yield batch
