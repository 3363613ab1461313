"""Whether a search that found nothing had anything to test.

Each feature is judged by its slice that splits the positives most evenly, where a weakness would
show best. A constant has no such slice, and neither has an identifier.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.totals import ROW, count_cases
from plmetrics.tables.slice_search.features import Feature, find_features, positives_by
from plmetrics.tables.slice_search.search import Request
from plmetrics.tables.slice_search.significance import measure_exactly

# `smaller_side` counts the positives in that slice or outside it, whichever are fewer. `margin` is
# half the width of its interval, and null if it cannot be tested.
SCHEMA = {"feature": pl.String(), "smaller_side": pl.Int64(), "margin": pl.Float64()}


def most_even_slices(block: Block, request: Request) -> Iterator[pl.DataFrame]:
    """Give a row for each feature of the one group of a block."""
    positives = int(count_cases(block, {"positives": ROW.label})["positives"].item())
    found = {}
    if positives > request.min_positives:
        features = find_features(block, request.columns, request.bins, request.min_positives)
        found = {
            feature.key: _most_even(block, request, feature, positives) for feature in features
        }
    rows = [(column.name, *found.get(key, (0, None))) for key, column in request.columns.items()]
    table = pl.DataFrame(rows, SCHEMA, orient="row").fill_nan(None)
    yield table.with_columns(group=pl.lit(0, pl.UInt32))


def _most_even(
    block: Block, request: Request, feature: Feature, positives: int
) -> tuple[int, float | None]:
    code = feature.encoded().alias("code")
    counts = pl.concat(block.rows.compute(positives_by(block, [code])))
    by_code = np.bincount(counts["code"].to_numpy(), counts["positives"].to_numpy(), feature.size)
    before = np.concatenate([[0], by_code.cumsum()])
    inside = np.rint(before[feature.ranges[:, 1]] - before[feature.ranges[:, 0]])
    smaller_side = np.where(
        inside >= request.min_positives, np.minimum(inside, positives - inside), 0
    )
    if not smaller_side.any():
        return 0, None
    first, stop = feature.ranges[smaller_side.argmax()].tolist()
    others = pl.exclude(list(request.columns))
    part = block.map(lambda rows: rows.filter(code.is_between(first, stop - 1)).select(others))
    measurement = measure_exactly(part, request.metric, request.confidence)
    return int(smaller_side.max()), (measurement.upper - measurement.lower) / 2
