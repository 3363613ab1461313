"""Running the work for one binary problem on every model and class of a block."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block, Plan, Work
from plmetrics.counts.model_rows import blocks_by_model
from plmetrics.counts.totals import count_dropped
from plmetrics.execution import interrupts
from plmetrics.execution.arrays import SPAN, Bools
from plmetrics.execution.sorting import by_part
from plmetrics.inputs.rows import of_slice
from plmetrics.inputs.scores import direction
from plmetrics.inputs.values import Rules
from plmetrics.tables.class_blocks import class_blocks
from plmetrics.tables.job import Job

Frames = Iterator[pl.DataFrame]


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


def for_each_series(job: Job, plan: Plan, slice_name: str | None = None) -> Plan:
    """Adapt a plan for one binary problem, so that it runs on each class and model of a slice."""
    work = plan.work if plan.all_models else each_model(plan.work, job.rules, long=job.long)
    if job.by_class and job.rules.classes is not None:
        work = each_class(work, job.rules.classes)
    # Work that serves all slices at once has no slice's name, and reads no threshold.
    if job.rules.selects and len(job.rules.threshold_tables) > 1 and slice_name is not None:
        names = [table.slice_name for table in job.rules.threshold_tables]
        work = _in_slice(work, names.index(slice_name))
    return replace(plan, work=work)


def _in_slice(work: Work, position: int) -> Work:
    return lambda block: work(block.map(partial(of_slice, position=position)))


def each_class(work: Work, classes: pl.Series) -> Work:
    """Run work on each class against the rest, and add the column `class` to its results."""

    def on_block(block: Block) -> Frames:
        block_of = class_blocks(block, len(classes))

        def frames(position: int) -> Frames:
            name = pl.lit(classes[position], classes.dtype).alias("class")
            for frame in work(block_of(position)):
                yield frame.with_columns(name)

        return interleaved(block.groups, in_turn(block, frames, len(classes)))

    return on_block


def in_class_order(job: Job, keys: list[str], frames: Frames) -> Frames:
    """Put `class` before `model` in the order of rows. In long format the models come first."""
    if not (job.by_class and "model" in keys):
        yield from frames
        return
    classes, segment_keys = job.rules.classes, [key for key in keys if key != "model"]
    assert classes is not None
    segment = pl.struct(segment_keys).rle_id() if segment_keys else pl.repeat(0, pl.len())
    position = pl.col("class").replace_strict(classes, range(len(classes)))
    # The last segment of a frame may go on in the next, with more models.
    waiting: list[pl.DataFrame] = []
    for frame in frames:
        waiting.append(frame)
        if pl.concat([waiting[0].head(1), frame.tail(1)]).select(segment.max()).item():
            rows = pl.concat(waiting)
            waiting = [rows.filter(segment == segment.max())]
            yield rows.filter(segment < segment.max()).sort(segment, position, maintain_order=True)
    if waiting:
        yield pl.concat(waiting).sort(segment, position, maintain_order=True)


def each_model(work: Work, rules: Rules, *, long: bool) -> Work:
    """Run work on each model's rows, and add the columns `model` and `dropped` to its results."""

    def frames(blocks: list[Block], index: int) -> Frames:
        block, name, dropped = blocks[index], rules.scores[index], None
        if rules.missing == "drop":
            dropped = np.rint(count_dropped(block, index))
        negated, model = _negated(block, rules, name, long=long), pl.Series("model", [name])
        for frame in work(replace(block.of_model(index), negated=negated)):
            if dropped is not None:
                frame = frame.with_columns(dropped=dropped[frame["group"].to_numpy()])
            yield frame if long else frame.hstack([model.new_from_index(0, frame.height)])

    def on_block(block: Block) -> Frames:
        of_model = partial(frames, blocks_by_model(block, len(rules.scores)))
        return interleaved(block.groups, in_turn(block, of_model, len(rules.scores)))

    return on_block


def _negated(block: Block, rules: Rules, name: str, *, long: bool) -> Bools | None:
    """For each group, whether lower scores mean more positive."""
    if not rules.lower_is_positive:
        return None
    is_lower = direction(rules, name, long=long)
    if isinstance(is_lower, pl.Expr):
        return block.keys.select(is_lower).to_series().to_numpy()
    return np.full(block.groups, is_lower)


def in_turn(block: Block, frames: Callable[[int], Frames], count: int) -> Frames:
    """Yield the frames of each model or class in order."""
    runner = block.rows.runner
    # One for each core wastes less than all cores on one, if there are several rounds of them and
    # room for that many at once.
    many = block.rows.single and runner.client is None and count >= 3 * runner.threads
    if many and SPAN <= block.rows.collect().height <= runner.rows // runner.threads:
        for finished in runner.map(lambda index: list(frames(index)), range(count)):
            yield from finished
    else:
        for index in range(count):
            interrupts.check()
            yield from frames(index)
