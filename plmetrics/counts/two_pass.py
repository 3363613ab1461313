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

from plmetrics.counts.blocks import Counts
from plmetrics.counts.groups import (
    keys_of,
    sort_groups,
)
from plmetrics.counts.markers import Markers, find_markers
from plmetrics.counts.second_pass import count_task
from plmetrics.counts.table import SLOTS, SQUARED, CountTable
from plmetrics.counts.totals import additive_terms
from plmetrics.errors import InputError
from plmetrics.execution import costs
from plmetrics.execution.arrays import Array, Bools, Floats, Ints
from plmetrics.execution.chunks import Chunks, Loader
from plmetrics.execution.queries import Totals
from plmetrics.execution.runner import Runner
from plmetrics.inputs.values import Weighting
from plmetrics.metrics.definition import Metric

# The share of a job's memory that the steps may take. The chunks have the rest.
_SHARE_FOR_STEPS = 0.5
# A task should have so many rows for each marker. With more, it would only take more memory.
_LEAST_ROWS_PER_MARKER, _MOST_ROWS_PER_MARKER = 2, 6


@dataclass
class _StepSums:
    """The slots of one model's steps, the closing ones apart, as the tasks add to them."""

    markers: Markers
    slots: dict[str, Floats]

    def add(self, seen_groups: Bools, slots: dict[str, Array]) -> None:
        """Take in a task's sums, which leave out the groups that it has no rows of."""
        steps = slice(None) if seen_groups.all() else np.repeat(seen_groups, self.markers.sizes)
        for name, sums in slots.items():
            if name not in self.slots:
                self.slots[name] = np.zeros(len(self.markers.scores))
            self.slots[name][steps] += sums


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
        room_for_steps = int(_SHARE_FOR_STEPS * runner.room * _tasks_per_process(runner))
        most_steps = min(room_for_steps // costs.step_bytes(weights), costs.MOST_ROWS)
        if (first_pass := find_markers(positives, groupings, most_steps)) is None:
            return None
        markers, first_checksum = first_pass
    if any(one.keys.height > most_groups for some in markers for one in some):
        return None

    runner, tasks = _tasks(rows, [len(one.scores) for some in markers for one in some], weights)
    count = partial(
        count_task, groupings=groupings, weighting=weighting, terms=additive_terms(metrics)
    )

    totals = [Totals(keys, max(most_groups, 1)) for keys in groupings]
    step_sums = [[_StepSums(one, dict(one.slots)) for one in some] for some in markers]
    checksums = []
    for counts, task_checksum in runner.map_with(markers, count, tasks):
        if not counts:
            continue
        checksums.append(task_checksum)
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
    task_rows = min(fitting // at_once, _MOST_ROWS_PER_MARKER * max(markers), costs.MOST_ROWS)
    return rows.runner, rows.batched(max(task_rows // runner.rows, 1))


def _slot_names(weighting: Weighting) -> list[str]:
    squared = [slot + SQUARED for slot in SLOTS] if "square" in weighting.columns else []
    return [*SLOTS, *squared]
