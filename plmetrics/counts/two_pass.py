"""Counting data beyond memory in two passes and no scratch space, when positives are few.

The first pass counts the positives, whose scores fix the steps of the count table. The second sorts
each chunk's negatives together with one marker for each step, so every chunk's table has the same
steps and the tables simply add up. Row sums ride on the second pass, and with nothing to rank there
is no first.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block, Counts
from plmetrics.counts.counting import count_by_sorting
from plmetrics.counts.groups import (
    find_groups,
    keys_of,
    merge_numberings,
    number_groups,
    sort_groups,
)
from plmetrics.counts.markers import Markers, checksum, find_markers
from plmetrics.counts.table import SLOTS, SQUARED, CountTable
from plmetrics.counts.totals import additive_terms, count_dropped, sum_terms
from plmetrics.errors import InputError
from plmetrics.execution import costs
from plmetrics.execution.arrays import Array, Bools, Floats, Ints, as_bools
from plmetrics.execution.chunks import Chunks, Loader, compact
from plmetrics.execution.queries import Totals
from plmetrics.execution.runner import Runner
from plmetrics.inputs.values import Weighting
from plmetrics.metrics.definition import Metric, RowTerm

# The share of a job's memory that the steps may take. The chunks have the rest.
_SHARE_FOR_STEPS = 0.5
# A task should have so many rows for each marker. With more, it would only take more memory.
_LEAST_ROWS_PER_MARKER, _MOST_ROWS_PER_MARKER = 2, 6


@dataclass
class _StepSums:
    """The slots of one model's steps, the closing ones apart, as the chunks add to them."""

    markers: Markers
    slots: dict[str, Floats]

    def add(self, seen_groups: Bools, slots: dict[str, Array]) -> None:
        """Take in a chunk's sums, which leave out the groups that it has no rows of."""
        steps = slice(None) if seen_groups.all() else np.repeat(seen_groups, self.markers.sizes)
        for name, sums in slots.items():
            if name not in self.slots:
                self.slots[name] = np.zeros(len(self.markers.scores))
            self.slots[name][steps] += sums


@dataclass(frozen=True)
class _ChunkCounts:
    """What one chunk adds to one grouping."""

    # By keys: each model's row sums and closing gaps, as `0:tp` or `1:gap`.
    sums: pl.DataFrame
    # For each model: which groups of its markers have rows here, and their steps' slots.
    steps: list[tuple[Bools, dict[str, Array]]]


class Counted:
    """The counts of one grouping, for all of its groups in key order."""

    def __init__(
        self, sums: pl.DataFrame, keys: list[str], steps: list[_StepSums], weighting: Weighting
    ) -> None:
        self._sums, self._step_sums, self._weighting = sort_groups(sums, keys), steps, weighting
        self.keys = keys_of(self._sums, keys)
        # For each model, the steps of each group, its closing step apart.
        self._sizes = [model.markers.sizes_in(self.keys) for model in steps]
        self._bounds = [np.append(0, np.cumsum(sizes)) for sizes in self._sizes]
        self.steps: Ints = np.max([np.zeros(self.keys.height, int), *self._sizes], axis=0)

    def of_groups(self, first: int, stop: int) -> list[Counts]:
        """Each model's counts for a run of groups."""
        by_model: dict[int, dict[str, Floats]] = {}
        for column in self._sums.drop(self.keys.columns).slice(first, stop - first):
            model, _, name = column.name.partition(":")
            by_model.setdefault(int(model), {})[name] = column.to_numpy()
        return [
            Counts(sums, self._table(model, first, stop, sums) if self._step_sums else None)
            for model, sums in by_model.items()
        ]

    def _table(self, model: int, first: int, stop: int, sums: dict[str, Floats]) -> CountTable:
        bounds, slots = self._bounds[model][first : stop + 1], self._step_sums[model].slots
        steps, ends = slice(bounds[0], bounds[-1]), bounds[1:] - bounds[0]
        columns = {}
        for name in _slot_names(self._weighting):
            values = slots[name][steps] if name in slots else np.zeros(ends[-1])
            columns[name] = np.insert(values, ends, sums.pop(name, 0.0))
        starts = bounds[:-1] - bounds[0] + np.arange(stop - first)
        return CountTable(columns, starts, integral=not self._weighting.columns)


def count_in_passes(
    rows: Chunks,
    positives: Chunks,
    groupings: Sequence[list[str]],
    weighting: Weighting,
    metrics: Sequence[Metric],
    most_groups: int,
) -> list[Counted] | None:
    """Count what some metrics need for each grouping, unless the steps or groups are too many."""
    runner, weights = rows.runner, len(weighting.columns)
    most_groups //= len(groupings)

    markers: list[list[Markers]] = [[] for _ in groupings]
    first_checksum = None
    if any(metric.kind == "ranking" for metric in metrics):
        most_steps = int(
            _SHARE_FOR_STEPS * runner.room * _tasks_per_process(runner)
        ) // costs.step_bytes(weights)
        if (first_pass := find_markers(positives, groupings, most_steps)) is None:
            return None
        markers, first_checksum = first_pass
    if any(one.keys.height > most_groups for some in markers for one in some):
        return None

    runner, tasks = _tasks(rows, [len(one.scores) for some in markers for one in some], weights)
    count = partial(
        _count_task, groupings=groupings, weighting=weighting, terms=additive_terms(metrics)
    )

    totals = [Totals(keys, max(most_groups, 1)) for keys in groupings]
    step_sums = [[_StepSums(one, dict(one.slots)) for one in some] for some in markers]
    checksums = []
    for counts, chunk_checksum in runner.map_with(markers, count, tasks):
        if not counts:
            continue
        checksums.append(chunk_checksum)
        for found, total, models in zip(counts, totals, step_sums, strict=True):
            if not total.add(found.sums):
                return None
            for model, (seen_groups, slots) in zip(models, found.steps, strict=True):
                model.add(seen_groups, slots)
    if not checksums:
        return None
    if first_checksum not in (None, sum(checksums)):
        raise InputError(
            "The rows were not the same when they were read a second time. Give data that stays "
            "the same, with no random expression in it."
        )
    return [
        Counted(total.sums(), keys, models, weighting)
        for total, keys, models in zip(totals, groupings, step_sums, strict=True)
    ]


def _tasks_per_process(runner: Runner) -> int:
    """The tasks that share one copy of the steps. On a cluster each worker has its own."""
    return runner.threads if runner.client is None else 1


def _tasks(rows: Chunks, markers: list[int], weights: int) -> tuple[Runner, list[Sequence[Loader]]]:
    """The chunks of each task. It sorts all markers again, and so takes several if they fit."""
    if not markers:
        return rows.runner, rows.batched(1)
    runner, sharing = rows.runner, _tasks_per_process(rows.runner)
    room = runner.room * sharing - sum(markers) * costs.step_bytes(weights)
    fitting = room // costs.counted_row_bytes(runner.row_bytes, weights)
    # Fewer tasks at a time can each be larger, and still use every core on their arrays.
    at_once = min(max(fitting // (_LEAST_ROWS_PER_MARKER * max(markers) + 1), 1), sharing)
    if runner.client is None:
        rows = replace(rows, runner=replace(runner, threads=at_once))
    task_rows = min(fitting // at_once, _MOST_ROWS_PER_MARKER * max(markers))
    return rows.runner, rows.batched(max(task_rows // runner.rows, 1))


def _count_task(
    markers: list[list[Markers]],
    loaders: Sequence[Loader],
    *,
    groupings: Sequence[list[str]],
    weighting: Weighting,
    terms: Sequence[RowTerm],
) -> tuple[list[_ChunkCounts], int]:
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
    numberings = []
    for keys in groupings:
        numbers, table = number_groups(keys_of(chunk, keys))
        numberings.append((numbers.astype(np.min_scalar_type(table.height)), compact(table)))
    return chunk.drop({key for keys in groupings for key in keys}), numberings


def _count_block(block: Block, markers: list[Markers], terms: Sequence[RowTerm]) -> _ChunkCounts:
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
    return _ChunkCounts(pl.DataFrame(block.keys.to_dict() | columns), steps)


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


def _slot_names(weighting: Weighting) -> list[str]:
    squared = [slot + SQUARED for slot in SLOTS] if "square" in weighting.columns else []
    return [*SLOTS, *squared]
