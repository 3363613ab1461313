"""The first pass of the two-pass count: the steps, which lie at the positives' scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from plmetrics.counts.counting import weigh
from plmetrics.counts.groups import find_groups, keys_of, number_groups
from plmetrics.counts.steps import find_steps
from plmetrics.counts.table import Columns
from plmetrics.execution.arrays import Ints, take
from plmetrics.execution.chunks import Chunks, compact

# With a larger share of positives, it is faster to partition the rows and sort each once.
_RARE = 0.1
_SCORES = pl.col(r"^score\d+$")
_WEIGHTS = pl.selectors.by_name("weight", "square", require_all=False)


@dataclass(frozen=True)
class Markers:
    """The distinct scores of one model's positives: by group, and descending within it."""

    keys: pl.DataFrame
    sizes: Ints
    scores: pl.Series
    slots: Columns  # The positives at each score: `pos`, and any sum of squared weights.

    @classmethod
    def of(cls, positives: pl.DataFrame, keys: pl.DataFrame) -> "Markers":
        """Rank positives whose `group` numbers the rows of `keys`."""
        if not keys.height:
            return cls(keys, np.empty(0, int), positives["score"], {})
        steps = find_steps(positives, keys.height, all_scores=False, keep_row_index=True)
        has_positives = steps.counts[-1] > 0
        examples = take(steps.row_index, steps.ends[has_positives] - 1)
        sizes = np.add.reduceat(has_positives, steps.starts, dtype=int)
        columns = weigh(positives, steps, integral=False, all_scores=False).columns
        slots = {name: sums[has_positives] for name, sums in columns.items() if "pos" in name}
        return cls(compact(keys), sizes, positives["score"].rechunk().gather(examples), slots)

    def sizes_in(self, keys: pl.DataFrame) -> Ints:
        """The number of markers in each of some groups, among which are all of these."""
        sizes = np.zeros(keys.height, int)
        sizes[find_groups(self.keys, keys).to_numpy()] = self.sizes
        return sizes

    def as_rows(self, group: pl.Series, weights: Sequence[str]) -> pl.DataFrame:
        """Positives of no weight. `group` has a new number for each group, or null to omit it."""
        numbers = np.repeat(group.fill_null(0).to_numpy(), self.sizes)
        rows = pl.DataFrame({"group": numbers, "score": self.scores})
        if group.has_nulls():
            rows = rows.filter(np.repeat(group.is_not_null().to_numpy(), self.sizes))
        return rows.with_columns(label=True, **dict.fromkeys(weights, 0.0))


def checksum(rows: pl.DataFrame) -> int:
    """A number for the scores of the positives, which adds up over chunks."""
    hashes = rows.select(_SCORES).filter(rows["label"]).hash_rows()
    return int((hashes.to_numpy() >> 32).sum())


def find_markers(
    positives: Chunks, groupings: Sequence[list[str]], most_steps: int
) -> tuple[list[list[Markers]], int] | None:
    """The markers of each grouping and model, and the checksum, unless they pass `most_steps`."""
    all_keys = list(dict.fromkeys(key for keys in groupings for key in keys))
    if (found := _gather(positives, all_keys, most_steps // len(groupings))) is None:
        return None
    gathered, total_checksum = found
    markers = []
    for keys in groupings:
        numbers, table = number_groups(keys_of(gathered, keys))
        shared = gathered.select(_WEIGHTS, group=pl.Series(numbers), label=True)
        by_model = (shared.with_columns(score=score) for score in gathered.select(_SCORES))
        markers.append([Markers.of(rows.drop_nulls("score"), table) for rows in by_model])
    return markers, total_checksum


def _with_weight(positives: pl.DataFrame, keys: list[str]) -> tuple[pl.DataFrame, int]:
    """The needed columns of the positives that have some weight, and the checksum of all."""
    rows = positives.select(*keys, _SCORES, _WEIGHTS)
    if "weight" in rows.columns:
        rows = rows.filter(pl.col("weight") > 0)
    else:
        rows = rows.with_columns(weight=1.0)
    return compact(rows), checksum(positives)


def _merged(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Make one weighted row of those that share their keys and scores."""
    rows = pl.concat(frames)
    return rows.group_by(~_WEIGHTS).agg(_WEIGHTS.sum()).select(rows.columns)


def _gather(
    positives: Chunks, keys: list[str], most_scores: int
) -> tuple[pl.DataFrame, int] | None:
    """The positives, with repeats merged where those take the room, and their checksum."""
    runner = positives.runner
    # The positives are ranked at once, and every task sorts them again with its rows.
    most_rows = int(runner.rows * min(runner.threads, _RARE * len(positives.loaders)))
    held: list[pl.DataFrame] = []
    held_rows = found = total_checksum = 0
    frames = positives.compute(partial(_with_weight, keys=keys))
    for chunks_read, (frame, chunk_checksum) in enumerate(frames, 1):
        held.append(frame)
        total_checksum += chunk_checksum
        held_rows, found = held_rows + frame.height, found + frame.height
        most = min(most_scores // frame.select(_SCORES).width, most_rows)
        if held_rows > most:
            if found > _RARE * chunks_read * runner.rows:
                return None
            held = [_merged(held)]
            held_rows = held[0].height
            if held_rows > most // 2:
                return None
    return pl.concat(held), total_checksum
