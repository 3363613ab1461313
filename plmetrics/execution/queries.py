"""Running Polars queries on the engine that suits their size."""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl

# Below this many rows, starting the streaming engine costs more than it saves.
STREAM_FROM = 200_000


def collect(query: pl.LazyFrame, rows: int) -> pl.DataFrame:
    """Run a query that reads about `rows` rows."""
    return query.collect(engine="streaming" if rows >= STREAM_FROM else "in-memory")


def select(frame: pl.DataFrame, exprs: Iterable[pl.Expr]) -> pl.DataFrame:
    """`frame.select`, in cache-sized pieces when the frame is large."""
    if frame.height < STREAM_FROM:
        return frame.select(exprs)
    return collect(frame.lazy().select(exprs), frame.height)


def conjuncts(condition: pl.Expr) -> Iterator[pl.Expr]:
    """The parts of a condition that are joined by `and`."""
    parts = condition.meta.pop()
    if len(parts) == 2 and condition.meta.eq(parts[1] & parts[0]):
        for part in parts:
            yield from conjuncts(part)
    else:
        yield condition


class Totals:
    """Sums by `keys` of frames that arrive one by one."""

    def __init__(self, keys: Sequence[str], most: int | None = None) -> None:
        """`most` is the number of rows that may be held."""
        self._keys, self._most = keys, most
        self._frames: list[pl.DataFrame] = []
        self._waiting = 0

    def add(self, frame: pl.DataFrame) -> bool:
        """Take in a frame, and say whether the sums still fit."""
        self._frames.append(frame)
        self._waiting += frame.height
        # Summing only when the new rows outnumber the old keeps the whole cost linear.
        worth_summing = min(STREAM_FROM, self._most or STREAM_FROM)
        if self._waiting > max(self._frames[0].height, worth_summing):
            self._frames, self._waiting = [self.sums()], 0
        return self._most is None or self._frames[0].height <= self._most

    def sums(self) -> pl.DataFrame:
        """A row for each value of the keys, in no order."""
        if len(self._frames) == 1:
            return self._frames[0]
        rows = pl.concat(self._frames)
        query = rows.lazy().group_by(self._keys).sum() if self._keys else rows.lazy().sum()
        return collect(query, rows.height)


def add_up(
    frames: Iterable[pl.DataFrame], keys: Sequence[str], most: int | None = None
) -> pl.DataFrame | None:
    """Sum frames of partial sums by `keys`, or give up when the result passes `most` rows."""
    totals = Totals(keys, most)
    return totals.sums() if all(map(totals.add, frames)) else None
