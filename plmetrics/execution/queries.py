"""Running Polars queries on the engine that suits their size."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import polars as pl
from polars.io.plugins import register_io_source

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
        if waiting > max(held[0].height, min(STREAM_FROM, most or STREAM_FROM)):
            held, waiting = [summed(held)], 0
        if most is not None and held[0].height > most:
            return None
    return summed(held)


def _on_one_thread(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Polars asks for each frame on another thread, and each would keep the memory it freed."""
    with ThreadPoolExecutor(1) as thread:
        try:
            while (frame := thread.submit(next, frames, None).result()) is not None:
                yield frame
        except pl.exceptions.PanicException as panic:
            # `collect_batches` would take a panic for the end of the table.
            raise RuntimeError(f"Polars failed: {panic}") from panic


def lazily(
    frames: Callable[[], Iterable[pl.DataFrame]], schema: pl.Schema | Callable[[], pl.Schema]
) -> pl.LazyFrame:
    """Make a LazyFrame that streams frames, which are computed only when it is collected."""

    def source(
        columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        for frame in _on_one_thread(iter(frames())):
            if limit is not None:
                frame = frame.head(limit)
                limit -= frame.height
            frame = frame if predicate is None else frame.filter(predicate)
            yield frame if columns is None else frame.select(pl.selectors.by_name(columns))
            if limit == 0:
                return

    return register_io_source(source, schema=schema, is_pure=True, explain_name="plmetrics")
