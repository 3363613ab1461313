"""Running Polars queries on the engine that suits their size."""

from collections.abc import Iterable, Sequence

import polars as pl

# Below this many rows, starting the streaming engine costs more than it saves.
_STREAM_FROM = 200_000


def collect(query: pl.LazyFrame, rows: int) -> pl.DataFrame:
    """Run a query that reads about `rows` rows."""
    return query.collect(engine="streaming" if rows >= _STREAM_FROM else "in-memory")


def select(frame: pl.DataFrame, exprs: Iterable[pl.Expr]) -> pl.DataFrame:
    """`frame.select`, in cache-sized pieces when the frame is large."""
    if frame.height < _STREAM_FROM:
        return frame.select(exprs)
    return collect(frame.lazy().select(exprs), frame.height)


def add_up(
    frames: Iterable[pl.DataFrame], keys: Sequence[str], most: int | None = None
) -> pl.DataFrame | None:
    """Sum frames of partial sums by `keys`, or give up when the result passes `most` rows."""

    def summed(held: list[pl.DataFrame]) -> pl.DataFrame:
        if len(held) == 1:
            return held[0]
        query = pl.concat(held).lazy()
        sums = query.group_by(keys).sum() if keys else query.sum()
        return collect(sums, sum(frame.height for frame in held))

    held: list[pl.DataFrame] = []
    waiting = 0
    for frame in frames:
        held.append(frame)
        waiting += frame.height
        if waiting > max(held[0].height, min(_STREAM_FROM, most or _STREAM_FROM)):
            held, waiting = [summed(held)], 0
        if most is not None and held[0].height > most:
            return None
    return summed(held)
