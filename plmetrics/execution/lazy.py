"""A LazyFrame whose rows we compute when it is collected."""

from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass

import polars as pl
from polars.io.plugins import register_io_source

from plmetrics.execution.threads import in_background

Schema = pl.Schema | Callable[[], pl.Schema]


@dataclass(frozen=True)
class Demand:
    """What a query will use of a table. Leaving out the rest is allowed, and never needed."""

    columns: frozenset[str] | None = None  # None stands for all.
    condition: pl.Expr | None = None


def lazily(frames: Callable[[], Iterable[pl.DataFrame]], schema: Schema) -> pl.LazyFrame:
    """Make a LazyFrame that streams frames."""
    return on_demand(lambda _: frames(), schema)


def on_demand(frames: Callable[[Demand], Iterable[pl.DataFrame]], schema: Schema) -> pl.LazyFrame:
    """Make a LazyFrame that streams frames, whose maker is told what the query needs of them."""

    def source(
        columns: list[str] | None, condition: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        nothing = pl.DataFrame(schema=schema() if callable(schema) else schema)
        for made in in_background(_guarded(frames, _demand(columns, condition, limit))):
            frame = nothing if made is None else made
            if limit is not None:
                frame = frame.head(limit)
                limit -= frame.height
            yield _cut(frame, columns, condition)
            if limit == 0:
                return

    return register_io_source(source, schema=schema, is_pure=True, explain_name="plmetrics")


def _demand(columns: list[str] | None, condition: pl.Expr | None, limit: int | None) -> Demand:
    tested = [] if condition is None else condition.meta.root_names()
    used = None if columns is None else frozenset([*columns, *tested])
    # A limit counts rows before the condition, so with one every row must be made.
    return Demand(used, condition if limit is None else None)


def _guarded(
    frames: Callable[[Demand], Iterable[pl.DataFrame]], demand: Demand
) -> Generator[pl.DataFrame, None, None]:
    try:
        yield from frames(demand)
    except pl.exceptions.PanicException as panic:
        # `collect_batches` would take a panic for the end of the table.
        raise RuntimeError(f"Polars failed: {panic}") from panic


def _cut(frame: pl.DataFrame, columns: list[str] | None, condition: pl.Expr | None) -> pl.DataFrame:
    if condition is not None:
        frame = frame.filter(condition)
    if columns is None:
        return frame
    # Selecting no column would lose the height, which a row index or a count needs.
    return frame[columns] if columns else pl.DataFrame(height=frame.height)
