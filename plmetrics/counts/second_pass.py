"""The second pass of the two-pass count: a task that counts some chunks into the known steps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.counting import count_by_sorting
from plmetrics.counts.groups import find_groups, keys_of, merge_numberings, number_groups
from plmetrics.counts.markers import Markers, checksum
from plmetrics.counts.totals import count_dropped, sum_terms
from plmetrics.execution import interrupts
from plmetrics.execution.arrays import Array, Bools, Floats, Ints, as_bools
from plmetrics.execution.chunks import Chunks, Loader, compact
from plmetrics.inputs.values import Weighting
from plmetrics.metrics.definition import RowTerm


@dataclass(frozen=True)
class TaskCounts:
    """What one task adds to one grouping."""

    # By keys: each model's row sums and closing gaps, as `0:tp` or `1:gap`.
    sums: pl.DataFrame
    # For each model: which groups of its markers have rows here, and their steps' slots.
    steps: list[tuple[Bools, dict[str, Array]]]


def count_task(
    markers: list[list[Markers]],
    loaders: Sequence[Loader],
    *,
    groupings: Sequence[list[str]],
    weighting: Weighting,
    terms: Sequence[RowTerm],
) -> tuple[list[TaskCounts], int]:
    """What some chunks add to each grouping, and their checksum if there was a first pass."""
    frames, by_chunk = zip(*(_numbered(load(), groupings) for load in loaders), strict=True)
    rows = pl.concat(frames)
    if rows.is_empty():
        return [], 0
    counts = []
    for numberings, markers_by_model in zip(zip(*by_chunk, strict=True), markers, strict=True):
        numbers, table = merge_numberings(numberings)
        block = Block(Chunks.of(rows.with_columns(group=numbers)), table, weighting)
        counts.append(_count_block(block, markers_by_model, terms))
    return counts, checksum(rows) if any(markers) else 0


def _numbered(
    chunk: pl.DataFrame, groupings: Sequence[list[str]]
) -> tuple[pl.DataFrame, list[tuple[Ints, pl.DataFrame]]]:
    """A chunk without its keys, and each grouping's numbers, which take far less memory."""
    interrupts.check()
    numberings = []
    for keys in groupings:
        numbers, table = number_groups(keys_of(chunk, keys))
        numberings.append((numbers.astype(np.min_scalar_type(table.height)), compact(table)))
    return chunk.drop({key for keys in groupings for key in keys}), numberings


def _count_block(block: Block, markers: list[Markers], terms: Sequence[RowTerm]) -> TaskCounts:
    columns: dict[str, Floats] = {}
    steps = []
    for index in range(sum(name.startswith("score") for name in block.rows.collect().columns)):
        model = block.of_model(index)
        sums = {"dropped": count_dropped(block, index)}
        # A count table has the weights of the classes, which without weights are their sizes.
        if terms or "square" in block.weights or not markers:
            sums |= sum_terms(model, terms)
        elif block.weights:
            sums |= sum_terms(model, (), weigh=False)
        if markers:
            seen_groups, slots, closing_gaps = _count_steps(model, markers[index])
            steps.append((seen_groups, slots))
            sums |= closing_gaps
        columns |= {f"{index}:{name}": values for name, values in sums.items()}
    return TaskCounts(pl.DataFrame(block.keys.to_dict() | columns), steps)


def _count_steps(
    block: Block, markers: Markers
) -> tuple[Bools, dict[str, Array], dict[str, Floats]]:
    """Count one model's negatives: the groups seen, their steps' slots, and the closing gaps."""
    group = find_groups(markers.keys, block.keys)
    marker_rows = markers.as_rows(group, block.weights)
    rows = block.rows.collect()[marker_rows.columns]
    numbers = np.concatenate(
        [marker_rows["group"].to_numpy(), rows["group"].to_numpy()],
        dtype=np.min_scalar_type(block.groups),
        casting="unsafe",
    )
    # The positives are counted already. Moving them to a spare group spares a copy of the rest.
    numbers[marker_rows.height :][as_bools(rows["label"])] = block.groups
    both = [marker_rows.drop("group"), rows.drop("group").with_columns(label=False)]
    rows = pl.concat(both).with_columns(group=numbers)
    table = count_by_sorting(rows, block.groups + 1, all_scores=False)
    closing = table.starts + table.sizes - 1
    is_marked = np.ones(len(table), np.bool_)
    is_marked[closing] = False

    slots, closing_gaps = {}, {}
    for name, column in table.columns.items():
        if name.startswith("gap"):
            closing_gaps[name] = column[closing[:-1]]
        if name.startswith("pos") or not column.any():
            continue
        values = column[is_marked]
        if table.integral and len(values):
            # Whole numbers go back to the driver in as few bytes as hold them.
            values = values.astype(np.min_scalar_type(int(values.max())))
        slots[name] = values
    return group.is_not_null().to_numpy(), slots, closing_gaps
