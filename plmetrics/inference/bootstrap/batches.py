"""Working through resamples a few at a time, so that memory stays bounded."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from plmetrics.counts.measure import values_of
from plmetrics.counts.table import Columns
from plmetrics.execution import interrupts
from plmetrics.execution.arrays import SPAN, Floats
from plmetrics.execution.runner import Runner
from plmetrics.inference.bootstrap.draws import LANES
from plmetrics.metrics.definition import Metric

T = TypeVar("T")
Replicates = dict[str, Floats]


def batches(resamples: range, width: int, values: int = 2 * SPAN) -> Iterator[range]:
    """Split resamples of `width` values each into batches, by default to fit the cache."""
    size = max(values // max(width, 1), 1)
    for first in range(0, len(resamples), size):
        interrupts.check()
        yield resamples[first : first + size]


def stacked(pieces: Iterable[Columns]) -> Replicates:
    """Join the values of consecutive batches of resamples."""
    held = list(pieces)
    return {name: np.concatenate([piece[name] for piece in held]) for name in held[0]}


def map_resamples(
    runner: Runner, work: Callable[[T, range], Columns], items: Sequence[T], resamples: range
) -> Iterator[Columns]:
    """Run all resamples of each item. A lone item's resamples are shared among the threads."""
    if len(items) > 1:
        return runner.map(lambda item: work(item, resamples), items)
    shares = batches(resamples, 1, LANES * math.ceil(len(resamples) / LANES / runner.threads))
    return iter([stacked(runner.map(partial(work, items[0]), shares))])


def values_by_resample(metrics: Sequence[Metric], sums: Columns, resamples: int) -> Replicates:
    """Finish metrics from their resampled terms."""
    values = values_of(metrics, {name: term.ravel() for name, term in sums.items()})
    return {column.name: column.to_numpy().reshape(resamples, -1) for column in values}
