"""A block with classes as the binary problems of its classes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.execution import costs
from plmetrics.execution.chunks import Chunks, Loader, adopted, merged, store
from plmetrics.execution.scratch import Folder
from plmetrics.inputs.classes import BYTES_PER_SCORE
from plmetrics.inputs.rows import of_class


def class_blocks(block: Block, classes: int) -> Callable[[int], Block]:
    """Give the way to get the block of any one class against the rest.

    Rows beyond memory are first stored class by class. Otherwise each pass over each class would
    read the scores of all.
    """
    if block.rows.single:
        return lambda position: block.map(partial(of_class, position=position))
    runner = block.rows.runner
    folder = runner.folder()
    by_chunk = list(block.rows.compute(partial(_stored_apart, classes, folder)))

    # Without the other classes, several chunks fit a task. A cluster's tasks stay as many.
    row_bytes = max(runner.row_bytes - BYTES_PER_SCORE * (classes - 1), costs.RANKED_ROW)
    at_once = max(runner.row_bytes // row_bytes, 1) if runner.client is None else 1
    runner = replace(runner, rows=at_once * runner.rows, row_bytes=runner.row_bytes // at_once)

    def block_of(position: int) -> Block:
        loaders = [adopted(stored[position], folder) for stored in by_chunk]
        tasks = [merged(loaders[at : at + at_once]) for at in range(0, len(loaders), at_once)]
        return replace(block, rows=Chunks(tasks, runner))

    return block_of


def _stored_apart(classes: int, folder: Folder | None, chunk: pl.DataFrame) -> list[Loader]:
    return [store(of_class(chunk, position), folder) for position in range(classes)]
