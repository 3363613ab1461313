"""Ranking data beyond memory in two readings and no scratch space, when positives are rare.

The first reading keeps the positives, which fix the steps of the count table. The second counts
every row into those steps.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from plmetrics.counts.counting import collapse, count_steps, worth_collapsing
from plmetrics.counts.groups import (
    common_values,
    find_groups,
    keys_of,
    number_groups,
    numbers_in,
    sort_groups,
)
from plmetrics.counts.ladder import CELL_BYTES, STEP_BYTES, Ladder
from plmetrics.counts.steps import Steps
from plmetrics.execution.arrays import SPAN, Floats, Ints
from plmetrics.execution.chunks import Chunks, pack

# With a larger share of positives, dealing the rows out and sorting them is faster.
_RARE = 0.05


def rare_tables(
    rows: Chunks, keys: Sequence[str], scores: Sequence[str], most_groups: int
) -> Iterator[tuple[pl.DataFrame, list[Steps]]] | None:
    """For runs of groups: their keys, and the count table of each score.

    There is no result unless the positives are few enough for the memory.
    """
    room = int(0.85 * rows.runner.room)
    most = room // (len(scores) * (STEP_BYTES + CELL_BYTES))
    if (surveyed := _survey(rows, list(keys), list(scores), most)) is None:
        return None
    table, positives = surveyed
    sizes = np.bincount(pl.concat(own["group"] for own in positives), minlength=table.height) + 1
    per_run = rows.runner.rows
    if sizes.max() > per_run * rows.runner.threads:
        return None
    runs = list(pairwise(pack(sizes + per_run / most_groups, per_run).tolist()))
    found = [_steps_of(positives, score, runs, int(sizes.sum())) for score in scores]
    positives.clear()
    cells = (room // len(scores) - STEP_BYTES * int(sizes.sum())) // CELL_BYTES
    ladders = [Ladder(*own, most_cells=cells) for own in found]

    def count(chunk: pl.DataFrame) -> None:
        group = numbers_in(keys_of(chunk, keys), table)
        for ladder, score in zip(ladders, scores, strict=True):
            scored = chunk[score].cast(pl.Float64)
            common = common_values(scored) if chunk.height >= SPAN else None
            if common is not None and worth_collapsing(chunk.height, table.height, len(common)):
                own = pl.DataFrame({"group": group, "score": scored, "label": chunk["label"]})
                if "weight" in (own := collapse(own, table.height)).columns:
                    counts = own["weight"].cast(pl.Int64).to_numpy()
                    ladder.count_merged(own["score"].to_numpy(), own["group"].to_numpy(), counts)
                    continue
            ladder.count(scored.to_numpy(), group)

    list(rows.each(count))
    return ((table.slice(a, b - a), [own.steps(a, b) for own in ladders]) for a, b in runs)


def _survey(
    rows: Chunks, keys: list[str], scores: list[str], most: int
) -> tuple[pl.DataFrame, list[pl.DataFrame]] | None:
    """The groups' keys, and the scores of the positives by `group`."""

    def look(chunk: pl.DataFrame) -> tuple[int, pl.DataFrame, pl.DataFrame]:
        numbers, own = number_groups(keys_of(chunk, keys))
        at = chunk["label"].arg_true()
        return (
            chunk.height,
            own,
            chunk[scores].gather(at).with_columns(group=numbers[at.to_numpy()]),
        )

    height, found, held, looked = 0, 0, 0, []
    for size, own, positives in rows.each(look):
        looked.append((own, positives))
        # A key that is held for a chunk costs about as much as a positive.
        height, found, held = height + size, found + positives.height, held + own.height
        if found + held > most or found > _RARE * height:
            return None
    if not keys:
        return pl.DataFrame(height=1), [positives for _, positives in looked]
    table = sort_groups(pl.concat(own for own, _ in looked).unique(), keys)
    if table.is_empty():
        return None
    return table, [
        positives.with_columns(group=find_groups(own, table).gather(positives["group"]))
        for own, positives in looked
    ]


def _steps_of(
    positives: list[pl.DataFrame], score: str, runs: list[tuple[int, int]], most: int
) -> tuple[Floats, Ints, Ints]:
    """Each step's score and positives, and each group's first step."""
    scores, pos, starts, done = np.empty(most), np.empty(most, np.int32), [], 0
    group = pl.col("group")
    for first, last in runs:
        own = pl.concat(positives).filter(group.is_between(first, last - 1))
        own = own.select(group - first, score=pl.col(score), label=pl.repeat(True, pl.len()))
        steps = count_steps(own, last - first, every=True)
        scores[done : done + len(steps)] = steps.columns["threshold"]
        pos[done : done + len(steps)] = steps.columns["pos"]
        starts.append(steps.starts + done)
        done += len(steps)
    return scores[:done], pos[:done], np.concatenate(starts)
