"""Resampled values of metrics: a row for each resample and a column for each group.

The metrics' own terms are evaluated on the resampled weights, each resample of each group
standing as a group of its own.
"""

from collections.abc import Sequence
from functools import partial

import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.ranking import Ranking, rank
from plmetrics.inference.bootstrap.batches import Replicates
from plmetrics.inference.bootstrap.draws import salts
from plmetrics.inference.bootstrap.ranks import of_rows, of_steps, ranking_replicates
from plmetrics.inference.bootstrap.sums import row_replicates
from plmetrics.inference.bootstrap.units import as_units
from plmetrics.inference.settings import Confidence
from plmetrics.metrics.definition import Metric, Row


def _weighty(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.col("weight") > 0) if "weight" in rows.columns else rows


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
        if ranking is None or block.weights:
            # Steps are identified by their number, which a row of no weight must not shift.
            ranking = rank(block.map(_weighty))
        found[0] |= ranking_replicates(ranking, partial(of_steps, salt), ranked, resamples)
    elif ranked:
        scores = {"key0": pl.col("score"), "key1": pl.col("baseline_score")}
        units = as_units(block, scores, {}, salt)
        for own, score in zip(found, scores, strict=True):
            scored = units.map(partial(pl.DataFrame.rename, mapping={score: "score"}))
            own |= ranking_replicates(rank(scored, keep_row_index=True), of_rows, ranked, resamples)

    families = [[metric] for metric in metrics if metric.kind in ("probability", "label")]
    families.append([metric for metric in metrics if metric.kind == "threshold"])
    for family in filter(None, families):
        for own, more in zip(
            found, row_replicates(block, family, sides, salt, resamples), strict=True
        ):
            own |= more
    return found
