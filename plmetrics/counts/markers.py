"""The first pass of the two-pass count: finding the scores at which the steps lie."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from plmetrics.counts.groups import find_groups, keys_of, number_groups
from plmetrics.counts.steps import find_steps
from plmetrics.execution.arrays import Ints, take
from plmetrics.execution.chunks import Chunks, compact

# With a larger share of positives, it is faster to partition the rows and sort each once.
_RARE = 0.1


@dataclass(frozen=True)
class Markers:
    """The distinct scores of one model's positives: by group, and descending within it."""

    keys: pl.DataFrame
    sizes: Ints
    scores: pl.Series

    @classmethod
    def of(cls, positives: pl.DataFrame, keys: pl.DataFrame) -> "Markers":
        """Rank positives whose `group` numbers the rows of `keys`."""
        if not keys.height:
            return cls(keys, np.empty(0, int), positives["score"])
        steps = find_steps(positives, keys.height, all_scores=False, keep_row_index=True)
        has_positives = steps.counts[-1] > 0
        examples = take(steps.row_index, steps.ends[has_positives] - 1)
        sizes = np.add.reduceat(has_positives, steps.starts, dtype=int)
        return cls(compact(keys), sizes, positives["score"].rechunk().gather(examples))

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


def find_markers(
    positives: Chunks, groupings: Sequence[list[str]], most_steps: int
) -> list[list[Markers]] | None:
    """The markers of each grouping and model, unless they come to more than `most_steps`."""
    all_keys = list(dict.fromkeys(key for keys in groupings for key in keys))
    gathered = _gather(positives, all_keys, most_steps // len(groupings))
    if gathered is None:
        return None
    markers = []
    for keys in groupings:
        numbers, table = number_groups(keys_of(gathered, keys))
        scores = gathered.drop(all_keys).get_columns()
        by_model = (pl.DataFrame({"group": numbers, "score": score}) for score in scores)
        rows = (frame.drop_nulls("score").with_columns(label=True) for frame in by_model)
        markers.append([Markers.of(frame, table) for frame in rows])
    return markers


def _scores_with_weight(positives: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    if "weight" in positives.columns:
        positives = positives.filter(pl.col("weight") > 0)
    return compact(positives.select(*keys, r"^score\d+$"))


def _gather(positives: Chunks, keys: list[str], most_scores: int) -> pl.DataFrame | None:
    """The keys and scores of the positives, with repeats left out where those take the room."""
    runner = positives.runner
    # The positives are ranked at once, and every task sorts them again with its rows.
    most_rows = int(runner.rows * min(runner.threads, _RARE * len(positives.loaders)))
    held: list[pl.DataFrame] = []
    held_rows = found = 0
    frames = positives.compute(partial(_scores_with_weight, keys=keys))
    for chunks_read, frame in enumerate(frames, 1):
        held.append(frame)
        held_rows, found = held_rows + frame.height, found + frame.height
        most = min(most_scores // (frame.width - len(keys)), most_rows)
        if held_rows > most:
            if found > _RARE * chunks_read * runner.rows:
                return None
            held = [pl.concat(held).unique()]
            held_rows = held[0].height
            if held_rows > most // 2:
                return None
    return pl.concat(held)
