"""The points of a block's curves: all, or some, found without building the others.

Rows in memory are ranked, and only the wanted points are counted, which spares building the count
table of all scores. Beyond memory, or where ties make it small, that table is searched.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.curve import Reduce, curves_by_part, without_weightless
from plmetrics.counts.ranked_rows import RankedRows
from plmetrics.counts.ranking import Part
from plmetrics.counts.table import Columns, CountTable
from plmetrics.execution.arrays import Array, Floats, Ints, filled
from plmetrics.execution.sums import run_numbers

# On so many curves of so few places, bisection would look at most places, and more slowly.
_MANY_CURVES, _SHORT_CURVE = 100, 100


@dataclass(frozen=True)
class Places:
    """Places along the curves, as arrays with one value for each."""

    group: Ints
    index: Ints  # Rises along a curve.
    tp: Floats
    fp: Floats


# Numbers the sections of a curve, given each group's `P`, `N` and number of `steps`. The number
# never falls along a curve.
Sections = Callable[[Places, Columns], Array]


def all_points(
    block: Block, *, summed: Sequence[str] = (), reduce: Reduce | None = None
) -> Iterator[pl.DataFrame]:
    """Yield the whole curves, part by part. The keywords are those of `curves_by_part`."""
    block = without_weightless(block)
    if not RankedRows.suit(block):
        yield from curves_by_part(block, summed=summed, reduce=reduce)
        return
    points = RankedRows(block).all_points(summed)
    yield points if reduce is None else reduce(points)


def first_of_sections(
    block: Block, sections: Sections, *, summed: Sequence[str] = ()
) -> Iterator[pl.DataFrame]:
    """Yield the origin of each curve, and the first point of each later section.

    Each point gets the sums of the `summed` columns over the rows that it selects.
    """
    if not RankedRows.suit(block):
        yield from curves_by_part(block, keep=partial(_entering_steps, sections), summed=summed)
        return
    ranked = RankedRows(block)
    totals = {**ranked.totals, "steps": ranked.distinct_scores()}

    def section_of(group: Ints, end: Ints) -> Array:
        return sections(Places(group, end, *ranked.counts(group, end)), totals)

    ends = _changes(section_of, ranked.group_starts, ranked.group_ends)
    yield ranked.points_at(np.sort(ends) - 1, summed)


def peak_candidates(block: Block, reduce: Reduce) -> Iterator[pl.DataFrame]:
    """Reduce the points where an objective may first peak, if no negative ever raises it.

    Those are the origin and the positives' scores. The first score and the first negative's join
    them, since a ratio is undefined before those.
    """
    block = without_weightless(block)
    if not RankedRows.suit(block):
        yield from curves_by_part(block, reduce=reduce)
        return
    ranked = RankedRows(block)
    yield reduce(ranked.points_at(ranked.positives_and_first_negatives()))


def _entering_steps(sections: Sections, part: Part, table: CountTable) -> Ints:
    """The steps of a count table whose point is in a later section than the point before."""

    def section_of(group: Ints, end: Ints) -> Array:
        is_origin = end == table.starts[group]
        tp = np.where(is_origin, part.above.tp, table.columns["tp"][end - 1])
        fp = np.where(is_origin, part.above.fp, table.columns["fp"][end - 1])
        return sections(Places(group, end, tp, fp), table.totals)

    closing_steps = table.starts + table.sizes - 1
    return _changes(section_of, table.starts, closing_steps) - 1


def _changes(section_of: Callable[[Ints, Ints], Array], first: Ints, last: Ints) -> Ints:
    """The places after each group's `first`, up to its `last`, at which the section changes.

    Bisection drops every range whose two ends are in one section, and so looks at few places.
    """
    if len(first) >= _MANY_CURVES and (last - first).mean() < _SHORT_CURVE:
        return _changes_by_scan(section_of, first, last)
    group = np.arange(len(first))
    at_first, at_last = section_of(group, first), section_of(group, last)
    found = []
    while len(group):
        differ = at_first != at_last
        found.append(last[differ & (last - first == 1)])
        wide = differ & (last - first > 1)
        group, first, last = group[wide], first[wide], last[wide]
        middle = (first + last) // 2
        at_middle = section_of(group, middle)
        group = _alternating(group, group)
        first, last = _alternating(first, middle), _alternating(middle, last)
        at_first = _alternating(at_first[wide], at_middle)
        at_last = _alternating(at_middle, at_last[wide])
    return np.concatenate(found)


def _changes_by_scan(section_of: Callable[[Ints, Ints], Array], first: Ints, last: Ints) -> Ints:
    sizes = last - first + 1
    starts = np.cumsum(sizes) - sizes
    group, place = run_numbers(sizes), np.arange(sizes.sum()) + np.repeat(first - starts, sizes)
    section = filled(len(place), np.float64, lambda span: section_of(group[span], place[span]))
    is_change = np.diff(section, prepend=0) != 0
    is_change[starts] = False
    changes: Ints = place[is_change]
    return changes


def _alternating(left: Array, right: Array) -> Array:
    """Keep the halves of the ranges in order, in which they are looked up much faster."""
    return np.column_stack([left, right]).ravel()
