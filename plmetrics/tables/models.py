"""Running one model's work for every model of a block."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block, Work
from plmetrics.counts.totals import count_cases
from plmetrics.execution.arrays import SPAN, Bools
from plmetrics.execution.sorting import by_part
from plmetrics.inputs.values import Rules


def interleaved(groups: int, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Order frames, each sorted by `group`, by group first and by their own order next."""
    if groups == 1:
        yield from frames
    elif len(held := list(frames)) == 1:
        yield held.pop()
    elif held:
        frame = pl.concat(held, rechunk=True)
        held.clear()
        yield frame.gather(by_part(frame["group"].to_numpy(), groups)[0])


def numbered(frame: pl.DataFrame) -> pl.DataFrame:
    """Give a frame that has one row per group its `group` column."""
    return frame.with_row_index("group")


def _negated(block: Block, rules: Rules, index: int, *, long: bool) -> Bools | None:
    """For each group, whether lower scores mean more positive."""
    if not rules.lower_is_positive:
        return None
    if long and isinstance(rules.lower_is_positive, frozenset):
        return np.array([rules.is_lower(model) for model in block.keys["model"]])
    return np.full(block.groups, rules.is_lower(rules.scores[index]))


def each_model(
    work: Callable[[Block], Iterable[pl.DataFrame]], rules: Rules, *, long: bool
) -> Work:
    """Run work on each model's rows, and add the columns `model` and `dropped` to its results."""

    def frames(block: Block) -> Iterator[pl.DataFrame]:
        dropped = {}
        if rules.missing == "drop":
            nulls = {str(i): pl.col(f"score{i}").is_null() for i in range(len(rules.scores))}
            dropped = count_cases(block, nulls)

        def of(index: int) -> Iterator[pl.DataFrame]:
            model = replace(block.of_model(index), negated=_negated(block, rules, index, long=long))
            for frame in work(model):
                if dropped:
                    frame = frame.with_columns(
                        dropped=dropped[str(index)][frame["group"].to_numpy()]
                    )
                yield frame if long else frame.with_columns(model=pl.lit(rules.scores[index]))

        models, runner = range(len(rules.scores)), block.rows.runner
        # A model for each core wastes less than all cores on one model, if there is room for it.
        many = block.rows.single and runner.client is None and len(models) >= 3 * runner.threads
        if many and SPAN <= block.rows.collect().height <= runner.rows // runner.threads:
            return chain.from_iterable(runner.map(lambda index: list(of(index)), models))
        return chain.from_iterable(map(of, models))

    return lambda block: interleaved(block.groups, frames(block))
