"""Storing many models' columns apart, so that work on each does not read those of all."""

from dataclasses import replace
from functools import partial

import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.execution import costs
from plmetrics.execution.chunks import Chunks, Loader, adopted, merged, store
from plmetrics.execution.scratch import Folder
from plmetrics.inputs.rows import MODEL_COLUMNS

# Up to so many models, reading every column for each costs less than a copy in scratch.
_FEW_MODELS = 8


def blocks_by_model(block: Block, models: int) -> list[Block]:
    """For each model, a block that has its columns and perhaps no other model's."""
    if block.rows.single or block.counts or models <= _FEW_MODELS:
        return [block] * models
    runner = block.rows.runner
    folder = runner.folder()
    by_chunk = block.rows.compute(partial(_store_apart, models, folder))

    # Without the columns of the other models, several chunks fit a task.
    others = costs.row_bytes([pl.Float64()] * (models - 1), 0) - costs.RANKED_ROW
    row_bytes = max(runner.row_bytes - others, costs.RANKED_ROW)
    at_once = max(runner.row_bytes // row_bytes, 1)
    runner = replace(runner, rows=at_once * runner.rows, row_bytes=row_bytes)
    blocks = []
    for stored in zip(*by_chunk, strict=True):
        loaders = [adopted(load, folder) for load in stored]
        tasks = [merged(loaders[at : at + at_once]) for at in range(0, len(loaders), at_once)]
        blocks.append(replace(block, rows=Chunks(tasks, runner)))
    return blocks


def _store_apart(models: int, folder: Folder | None, chunk: pl.DataFrame) -> list[Loader]:
    columns = chunk.to_dict()
    shared = [column for name, column in columns.items() if not name.startswith(MODEL_COLUMNS)]
    loaders = []
    for index in range(models):
        names = (f"{kind}{index}" for kind in MODEL_COLUMNS)
        of_model = [columns[name] for name in names if name in columns]
        loaders.append(store(pl.DataFrame([*shared, *of_model]), folder))
    return loaders
