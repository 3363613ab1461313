"""Resampled values of metrics: a row for each resample and a column for each group.

The metrics' terms are evaluated on the resampled weights, and each resample of each group stands
as a group of its own. Counts come as shares of the total weight, since a Poisson resample has no
fixed size.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.ranking import Ranking, rank
from plmetrics.inference.bootstrap.batches import Replicates
from plmetrics.inference.bootstrap.draws import group_seeds
from plmetrics.inference.bootstrap.ranks import draw_rows, draw_slots, ranking_replicates
from plmetrics.inference.bootstrap.sums import row_replicates
from plmetrics.inference.bootstrap.units import MODEL, Side, as_units
from plmetrics.inference.settings import Confidence
from plmetrics.metrics.definition import Metric

__all__ = ["MODEL", "Replicates", "Side", "resample", "resample_together"]


def resample(
    block: Block, metrics: Sequence[Metric], confidence: Confidence, ranking: Ranking | None = None
) -> Replicates:
    """Resample the metrics of one model, whose `ranking` may be at hand.

    A cluster's weight in a resample follows from the seed and the cluster's key alone. It is
    therefore the same in every group, and in every call on the same clusters.
    """
    ranked = [metric for metric in metrics if metric.kind == "ranking"]
    if confidence.clustered or not ranked:
        return resample_together(block, [MODEL], metrics, confidence)[0]
    if ranking is None or (block.weights and not block.counts):
        # Steps are identified by their number, which a row of no weight must not shift.
        ranking = rank(block.map(_with_weight))
    draw = partial(draw_slots, group_seeds(block.keys, confidence.seed))
    others = [metric for metric in metrics if metric.kind != "ranking"]
    replicates = ranking_replicates(ranking, draw, ranked, confidence.resamples)
    return replicates | resample(block, others, confidence)


def _with_weight(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.col("weight") > 0) if "weight" in rows.columns else rows


def resample_together(
    block: Block, sides: Sequence[Side], metrics: Sequence[Metric], confidence: Confidence
) -> list[Replicates]:
    """Resample several models of the same rows, with the same weight for a row in each."""
    found: list[Replicates] = [{} for _ in sides]
    if ranked := [metric for metric in metrics if metric.kind == "ranking"]:
        scores = {f"score{index}": side.score for index, side in enumerate(sides)}
        units = as_units(block, {"label": sides[0].row.label, **scores}, {}, confidence)
        for replicates, score in zip(found, scores, strict=True):
            scored = units.map(partial(pl.DataFrame.rename, mapping={score: "score"}))
            ranking = rank(scored, keep_row_index=True)
            if not block.weights:
                # The units' weights are numbers of rows, and whole numbers accumulate faster.
                ranking = ranking.extended(lambda _, table: replace(table, integral=True))
            replicates |= ranking_replicates(ranking, draw_rows, ranked, confidence.resamples)

    # The threshold metrics share their units. Any other has its own, so that the metrics that are
    # asked for beside it do not change its result.
    families = [[metric] for metric in metrics if metric.kind in ("probability", "label")]
    families.append([metric for metric in metrics if metric.kind == "threshold"])
    for family in filter(None, families):
        for replicates, more in zip(
            found, row_replicates(block, family, sides, confidence), strict=True
        ):
            replicates |= more
    return found
