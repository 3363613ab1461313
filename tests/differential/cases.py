"""Random jobs: their rows and keywords, and the same rows as plain Python values."""

from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
import polars as pl

from tests.differential import dtypes

MODELS = ("a", "b")
DAYS = 8


@dataclass(frozen=True)
class Sample:
    """The usable rows of one model in one segment, turned so that higher is more positive."""

    labels: list
    scores: list
    weights: list
    threshold: float
    n: int
    positives: int
    dropped: int


class Case:
    """A job that follows from its seed. Consecutive seeds go through all dtypes in turn."""

    def __init__(self, seed, scores=dtypes.SCORES):
        self.rng = rng = np.random.default_rng(seed)
        self.height = height = int(rng.integers(80, 200))
        self.options = {}
        self.columns = {"id": pl.Series(range(height))}
        # For each key, every row's place among the ascending values, where null is last.
        self.codes, self.levels = {}, {}

        self.score_dtype = _in_turn(scores, seed)
        self.has_probabilities = self.score_dtype in dtypes.PROBABILITIES
        self.by = ["key", "other"][: rng.choice([0, 1, 1, 1, 2])]
        self.key_dtypes = [_in_turn(dtypes.KEYS, seed), str(rng.choice(list(dtypes.KEYS)))]
        for name, dtype in zip(self.by, self.key_dtypes, strict=False):
            # Every segment costs time beyond memory, so a second key has few values.
            levels = dtypes.KEYS[dtype] if name == "key" else dtypes.KEYS[dtype].head(2)
            self._add_key(name, levels, has_null=rng.random() < 0.5)
        self._add_key("site", pl.Series(["x", "y", "z"]), has_null=False)
        self._add_key("day", pl.Series(range(DAYS)).cast(pl.Date), has_null=False)
        self.columns["customer"] = pl.format(
            "c{}", pl.lit(pl.Series(rng.integers(40, size=height)))
        )

        is_positive = rng.random(height) < rng.choice([0.05, 0.3, 0.3, 0.9])
        values, pos_label = dtypes.LABELS[_in_turn(dtypes.LABELS, seed)]
        self.columns["y"], self.labels = (
            values.gather(is_positive.astype(int)),
            is_positive.tolist(),
        )
        self.options["pos_label"] = pos_label
        self._add_scores(scores[self.score_dtype], is_positive)
        self._add_weights()
        self.frame = pl.select(**self.columns)
        if rng.random() < 0.5:
            self._add_missing_values()
        self.is_long = rng.random() < 0.3

    def __repr__(self):
        keys = self.key_dtypes[: len(self.by)]
        return f"Case({self.score_dtype} scores, keys {keys}, long={self.is_long}, {self.options})"

    def _add_key(self, name, levels, *, has_null):
        levels = levels.extend_constant(None, 1) if has_null else levels
        # Uneven groups, so that some fit in a part and others do not.
        shares = self.rng.dirichlet(np.ones(len(levels)))
        self.codes[name] = self.rng.choice(len(levels), self.height, p=shares)
        self.levels[name], self.columns[name] = levels, levels.gather(self.codes[name])

    def _add_scores(self, values, is_positive):
        rng = self.rng
        distinct = min(rng.choice([3, 12, 250]), len(values))
        values = values.gather(np.sort(rng.choice(len(values), distinct, replace=False)))
        for model in MODELS:
            place = rng.beta(1 + is_positive, 2 - is_positive) * distinct
            self.columns[model] = values.gather(np.minimum(place.astype(int), distinct - 1))
        # A threshold that ties with scores is the hardest.
        self.threshold = _plain(values[int(distinct - 1) // 2])
        self.lower = [(), (), ("b",), MODELS][rng.integers(4)]
        self.options["lower_is_positive"] = self.lower == MODELS or list(self.lower) or False

    def _add_weights(self):
        kind = self.rng.choice(["none", "sampling", "frequency"])
        self.is_frequency = kind == "frequency"
        if kind != "none":
            dtype = dtypes.WEIGHTS[self.rng.integers(len(dtypes.WEIGHTS))]
            step = 1 if self.is_frequency or dtype.is_integer() else 0.375
            self.columns["w"] = pl.Series(self.rng.integers(6, size=self.height) * step).cast(dtype)
            self.options |= {"weight": "w", "weight_kind": str(kind)}

    def _add_missing_values(self):
        """Put them in a short run of rows each, so that most chunks have none."""
        self.options["missing"] = "drop"
        for name in ("b", *self.rng.choice(["a", "y", "w"], 1)):
            if name in self.frame.columns:
                first, dtype = self.rng.integers(self.height), self.frame.schema[name]
                hole = float("nan") if dtype.is_float() and self.rng.random() < 0.5 else None
                in_run = pl.col("id").is_between(first, first + self.rng.choice([0, 15]))
                holed = pl.when(in_run).then(pl.lit(hole, dtype)).otherwise(name)
                self.frame = self.frame.with_columns(holed.alias(name))

    def rows(self):
        """The rows as the verbs get them, in a few chunks."""
        rows = self.frame
        if self.is_long:
            index = [name for name in rows.columns if name not in MODELS]
            rows = rows.unpivot(MODELS, index=index, variable_name="model", value_name="score")
        bounds = [0, rows.height // 5, rows.height // 2, rows.height]
        return pl.concat([rows[start:stop] for start, stop in pairwise(bounds)], rechunk=False)

    def keywords(self):
        """The keywords that every verb gets."""
        if self.is_long:
            return {"label": "y", "scores": "score", "by": [*self.by, "model"], **self.options}
        return {"label": "y", "scores": list(MODELS), "by": self.by, **self.options}

    def segments(self, keys, rows=None):
        """Yield each segment's codes and row numbers, in the order of a result."""

        def codes_of(row):
            return tuple(int(self.codes[key][row]) for key in keys)

        rows = range(self.height) if rows is None else rows
        for codes, members in groupby(sorted(rows, key=codes_of), codes_of):
            yield dict(zip(keys, codes, strict=True)), list(members)

    def present(self, rows, *columns):
        """Those of some rows that have a value in each of some columns."""
        for name in columns:
            if name in self.frame.columns:
                values = self.frame[name].to_list()
                rows = [
                    row for row in rows if values[row] is not None and values[row] == values[row]
                ]
        return rows

    def sample(self, rows, model, also=()):
        """One model's usable rows among some, which must `also` have other columns."""
        usable = self.present(rows, "y", "w", model, *also)
        given = self.frame[model].to_list()
        weights = self.frame["w"].to_list() if "w" in self.frame.columns else [1] * self.height
        has_weight = set(self.present(rows, "w"))

        def cases(some):
            if not self.is_frequency:
                return len(some)
            return sum(int(weights[row]) if row in has_weight else 1 for row in some)

        return Sample(
            labels=[int(self.labels[row]) for row in usable],
            scores=[self.turned(_plain(given[row]), model) for row in usable],
            weights=[float(weights[row]) for row in usable],
            threshold=self.turned(self.threshold, model),
            n=cases(usable),
            positives=cases([row for row in usable if self.labels[row]]),
            dropped=cases(rows) - cases(usable),
        )

    def turned(self, score, model):
        """A score as if higher were more positive. Turning it twice gives it back."""
        if model not in self.lower:
            return score
        return 1 - score if self.has_probabilities else -score


def _in_turn(choices, seed):
    return list(choices)[seed % len(choices)]


def _plain(value):
    return int(value) if isinstance(value, int) else float(value)
