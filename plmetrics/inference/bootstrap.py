"""Resampled values of metrics: a row for each resample and a column for each group.

The metrics' own terms are evaluated on the resampled weights, each resample of each group
standing as a group of its own.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.measure import values_of
from plmetrics.counts.ranking import Part, Ranking, rank
from plmetrics.counts.steps import SLOTS, SQUARED, Columns, Steps, combine
from plmetrics.counts.totals import equal_bins, weighted
from plmetrics.execution import queries
from plmetrics.execution.arrays import SPAN, Floats, Keys, run_sums
from plmetrics.execution.chunks import Loader
from plmetrics.execution.runner import Runner
from plmetrics.inference.draws import Units, mix, salts
from plmetrics.inference.settings import Confidence
from plmetrics.metrics.definition import CLASSES, Metric, Row, RowTerm, StepTerm, terms_of

T = TypeVar("T")
Replicates = dict[str, Floats]
# Yields a part's resampled `gap`, `neg` and `pos`, a few resamples at a time.
Resampler = Callable[[Part, range], Iterator[Columns]]


def _few_at_a_time(resamples: range, width: int) -> list[range]:
    count = max(2 * SPAN // max(width, 1), 1)
    return [resamples[first : first + count] for first in range(0, len(resamples), count)]


def _stacked(pieces: Iterable[Columns]) -> Replicates:
    first, *others = pieces
    return {name: np.concatenate([own, *(o[name] for o in others)]) for name, own in first.items()}


def _each(
    runner: Runner, work: Callable[[T, range], Columns], items: Sequence[T], resamples: int
) -> Iterator[Columns]:
    """Run all resamples of each item. A lone item's resamples are shared among the threads."""
    if len(items) > 1:
        return runner.map(lambda item: work(item, range(resamples)), items)
    share = -(-resamples // runner.threads)
    shares = [range(resamples)[first : first + share] for first in range(0, resamples, share)]
    return iter([_stacked(runner.map(partial(work, items[0]), shares))])


def _finished(metrics: Sequence[Metric], sums: Columns, resamples: int) -> Replicates:
    values = values_of(metrics, {name: own.ravel() for name, own in sums.items()})
    return {own.name: own.to_numpy().reshape(resamples, -1) for own in values}


def _of_steps(salt: Keys, part: Part, resamples: range) -> Iterator[Columns]:
    """Resample each slot of the count table as a unit."""
    steps = part.table()
    columns, sizes = dict(steps.columns), steps.sizes
    for name in {"gap", "gap" + SQUARED} & {*columns}:
        # A gap that spans parts is one unit, and belongs to the step that ends it.
        columns[name] = gap = columns[name].copy()
        gap[0] += part.before.get(name, 0.0)
        gap[-1] *= part.last
    number = np.arange(len(steps)) - np.repeat(steps.starts, sizes) + part.offset
    units = {
        slot: Units(
            mix(np.repeat(salt, sizes), 3 * number + index),
            columns[slot],
            columns.get(slot + SQUARED, columns[slot]),
            whole=steps.whole,
        )
        for index, slot in enumerate(SLOTS)
    }
    for few in _few_at_a_time(resamples, len(steps)):
        yield {slot: own.draw(few) for slot, own in units.items()}


def _of_rows(whole: bool, part: Part, resamples: range) -> Iterator[Columns]:
    """Resample the rows behind the count table, which are units with an `id`."""

    def batch(index: int) -> Iterator[Columns]:
        rows, cuts = part.batches[index]()
        units = _units(rows.gather(cuts.rows), whole=whole)
        for few in _few_at_a_time(resamples, rows.height + len(cuts.counts[0])):
            yield cuts.sums(units.draw(few))

    if len(part.batches) == 1:
        yield from batch(0)
    else:
        batches = [_stacked(batch(index)) for index in range(len(part.batches))]
        yield {slot: np.sum([own[slot] for own in batches], axis=0) for slot in SLOTS}


def _units(rows: pl.DataFrame, *, whole: bool) -> Units:
    squares = rows.get_column("square", default=rows["weight"])
    return Units(rows["id"].to_numpy(), rows["weight"].to_numpy(), squares.to_numpy(), whole=whole)


def _ranking_replicates(
    ranking: Ranking, resample: Resampler, metrics: Sequence[Metric], resamples: int
) -> Replicates:
    terms = terms_of(metrics, StepTerm)

    def classes(part: Part, own: range) -> Columns:
        return _stacked(
            {"P": slots["pos"].sum(axis=1), "N": (slots["gap"] + slots["neg"]).sum(axis=1)}
            for slots in resample(part, own)
        )

    def reduce(item: tuple[Part, Columns | None], own: range) -> Columns:
        (part, place), pieces, done = item, [], 0
        table = part.table()
        for slots in resample(part, own):
            count = len(slots["pos"])
            starts = np.add.outer(np.arange(count) * len(table), table.starts).ravel()
            steps = Steps({slot: slots[slot].ravel() for slot in SLOTS}, starts, table.whole)
            steps = steps.accumulated()
            if place is not None:
                here = {name: values[done : done + count] for name, values in place.items()}
                steps = steps.following(here.pop("tp"), here.pop("fp"), here)
            pieces.append({**steps.totals, **steps.reduce(terms)})
            done += count
        return _stacked(pieces)

    places: list[Columns | None] = [None]
    if len(ranking.parts) > 1:
        own = list(_each(ranking.runner, classes, ranking.parts, resamples))
        tp, fp = (
            np.cumsum([np.zeros(resamples), *(o[name] for o in own)], axis=0) for name in "PN"
        )
        places = [{"tp": a, "fp": b, "P": tp[-1], "N": fp[-1]} for a, b in zip(tp, fp, strict=True)]
    items = list(zip(ranking.parts, places, strict=False))
    return _finished(
        metrics, combine(terms, _each(ranking.runner, reduce, items, resamples)), resamples
    )


def _as_units(
    block: Block, keys: Mapping[str, pl.Expr], sums: Mapping[str, pl.Expr], salt: Keys
) -> Block:
    """Merge the rows of a group that share a label and `keys`, and give each unit an `id`."""
    weights = block.weights or ("weight",)
    values = {name: pl.col(name).sum() for name in block.weights} or {"weight": pl.len()}
    values |= {name: weighted(own, block.weights[:1]).sum() for name, own in sums.items()}
    by = ["group", "label", *keys]

    def merge(chunk: pl.DataFrame) -> pl.DataFrame:
        totals = (own.cast(pl.Float64).alias(name) for name, own in values.items())
        query = chunk.lazy().group_by("group", "label", **keys).agg(totals)
        return queries.collect(query, chunk.height)

    def identify(units: pl.DataFrame) -> pl.DataFrame:
        bits = ((units[name].cast(pl.Float64).to_numpy() + 0.0).view(np.uint64) for name in by[1:])
        return units.with_columns(id=mix(salt[units["group"].to_numpy()], *bits))

    units = block.rows.map(merge)
    if not units.single:
        units = units.colocated(by).map(lambda chunk: chunk.group_by(by).sum())
    return replace(block, rows=units.map(identify).stored(), weights=weights)


def _row_replicates(
    block: Block, metrics: Sequence[Metric], sides: Sequence[Row], salt: Keys, resamples: int
) -> list[Replicates]:
    """Resample metrics that are sums over rows, and that read the same of each row."""
    terms, groups, whole = [*CLASSES, *terms_of(metrics, RowTerm)], block.groups, not block.weights
    bins = max(term.bins or 1 for term in terms)
    keys = {f"bin{i}": equal_bins(row.score, bins) for i, row in enumerate(sides) if bins > 1}
    if metrics[0].kind == "threshold":
        keys |= {f"key{i}": row.selected for i, row in enumerate(sides)}
    elif metrics[0].kind == "probability" and (bins == 1 or len(sides) > 1):
        keys |= {f"key{i}": row.score for i, row in enumerate(sides)}
    sums = {f"{i}:{term.name}": term.of(row) for i, row in enumerate(sides) for term in terms}
    units = _as_units(block, keys, sums, salt).rows

    def add(load: Loader, own: range) -> Columns:
        rows = load().filter(pl.col("weight") > 0).sort("group")
        drawn, group, cells = _units(rows, whole=whole), rows["group"].to_numpy().astype(int), {}
        for i in range(len(sides)):
            for term in terms:
                name, order, cell, count = f"{i}:{term.name}", None, group, groups
                if term.bins and bins > 1:
                    cell, count = group * bins + rows[f"bin{i}"].to_numpy(), groups * bins
                    cell = cell[order := np.argsort(cell)]
                means = rows[name].to_numpy() / rows["weight"].to_numpy()
                cells[name] = (means, order, np.searchsorted(cell, np.arange(count)))

        def summed(weights: Floats) -> Columns:
            return {
                name: run_sums(
                    (weights * means)[:, slice(None) if order is None else order], starts
                )
                for name, (means, order, starts) in cells.items()
            }

        return _stacked(summed(drawn.draw(few)) for few in _few_at_a_time(own, rows.height))

    totals: Replicates = {}
    for own in _each(units.runner, add, units.loaders, resamples):
        totals = {name: values + totals.get(name, 0.0) for name, values in own.items()}

    def side(i: int) -> Replicates:
        own = {
            term.name: totals[f"{i}:{term.name}"].reshape(resamples, groups, -1) for term in terms
        }
        sums = {t.name: (np.abs(own[t.name]) if t.bins else own[t.name]).sum(axis=2) for t in terms}
        values = _finished(metrics, sums, resamples)
        # A Poisson resample has a size of its own, so a count is given as a share of it.
        size = sums["P"] + sums["N"]
        return {m.name: values[m.name] / (size if m.is_count else 1.0) for m in metrics}

    return [side(i) for i in range(len(sides))]


def replicates(
    block: Block,
    ranking: Ranking | None,
    metrics: Sequence[Metric],
    sides: Sequence[Row],
    confidence: Confidence,
) -> list[Replicates]:
    """Resample metrics for one model, or for two `sides` with the same weight for each row.

    Counts come as shares of the total weight.
    """
    found: list[Replicates] = [{} for _ in sides]
    if not metrics:
        return found
    salt, resamples = salts(block.keys, confidence.seed), confidence.resamples
    ranked = [metric for metric in metrics if metric.kind == "ranking"]
    if ranked and len(sides) == 1:
        assert ranking is not None
        found[0] |= _ranking_replicates(ranking, partial(_of_steps, salt), ranked, resamples)
    elif ranked:
        scores = {f"key{i}": pl.col(row.score.meta.output_name()) for i, row in enumerate(sides)}
        units, of_rows = _as_units(block, scores, {}, salt), partial(_of_rows, not block.weights)
        for own, score in zip(found, scores, strict=True):
            scored = units.map(partial(pl.DataFrame.rename, mapping={score: "score"}))
            own |= _ranking_replicates(rank(scored, locate=True), of_rows, ranked, resamples)

    families = [[metric] for metric in metrics if metric.kind in ("probability", "label")]
    families.append([metric for metric in metrics if metric.kind == "threshold"])
    for family in filter(None, families):
        for own, more in zip(
            found, _row_replicates(block, family, sides, salt, resamples), strict=True
        ):
            own |= more
    return found


def deviation(values: Floats) -> Floats:
    """The standard deviation of the defined resamples, where at least half are."""
    count = np.count_nonzero(~np.isnan(values), axis=0)
    shifted = values - np.fmax.reduce(values, axis=0)
    squares = np.nansum((shifted - np.nansum(shifted, axis=0) / count) ** 2, axis=0)
    return np.where(2 * count >= len(values), np.sqrt(squares / (count - 1)), np.nan)


def percentiles(values: Floats, level: float) -> tuple[Floats, Floats]:
    """The central interval of the defined resamples."""
    ordered, last = np.sort(values, axis=0), np.count_nonzero(~np.isnan(values), axis=0) - 1
    columns = np.arange(values.shape[1])

    def quantile(share: float) -> Floats:
        fraction, index = np.modf(share * np.maximum(last, 0))
        below = ordered[index.astype(int), columns]
        above = ordered[np.minimum(index.astype(int) + 1, last), columns]
        between: Floats = below + fraction * (above - below)
        return between

    return quantile((1 - level) / 2), quantile((1 + level) / 2)
