"""Noticing, from a result table alone, a model that ranks significantly worse than chance."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from plmetrics.inputs.values import column
from plmetrics.metrics.names import ALIASES

# A model that guesses falls so many standard errors below 0.5 once in 200 tables.
_SIGNIFICANT_Z = 2.576
_AUC_NAMES = ["roc_auc", *(alias for alias, name in ALIASES.items() if name == "roc_auc")]
# A few points of a curve show which way it bends, so only a sample of them is held.
_POINTS_PER_BATCH, _MOST_BATCHES = 500, 500


@dataclass
class _Evidence:
    """Sums over segments, each weighted by its precision: one over the variance of its area."""

    precision: float = 0.0
    shortfall: float = 0.0  # How far the area lies below 0.5.


class ChanceTest:
    """Watches the batches of a table, and pools each model's ROC area over the segments."""

    def __init__(self) -> None:
        # Slices share their rows, and so do classes, so each is evidence apart.
        self._evidence: dict[tuple[str, str], _Evidence] = defaultdict(_Evidence)
        self._points: list[pl.DataFrame] = []

    def watch(self, batch: pl.DataFrame) -> None:
        """Take in the next rows."""
        names = _numeric_names(batch.schema)
        if "model" not in batch.columns or batch.is_empty():
            return
        if {"threshold", "recall", "fpr"} <= names:
            if len(self._points) < _MOST_BATCHES:
                self._points.append(batch.gather_every(-(-batch.height // _POINTS_PER_BATCH)))
        elif {"n", "positives"} <= names:
            self._add_areas(batch)

    def notices(self) -> list[str]:
        """A sentence about each model that ranks backwards, once all rows have been seen."""
        if self._points:
            self._add_areas(_areas_of_curves(pl.concat(self._points)))
            self._points.clear()
        backwards = dict.fromkeys(
            model
            for (model, _), evidence in self._evidence.items()
            if evidence.shortfall > _SIGNIFICANT_Z * math.sqrt(evidence.precision)
        )
        return [
            f"The {model} ranks significantly worse than chance. Its scores may run the "
            "other way: check `lower_is_positive` and `pos_label`."
            for model in backwards
        ]

    def _add_areas(self, table: pl.DataFrame) -> None:
        positives = pl.col("positives").cast(pl.Float64)
        negatives = pl.col("n") - positives
        # The variance of the area of a model that guesses (Mann and Whitney 1947).
        guessing = (positives + negatives + 1) / (12 * positives * negatives)
        apart = [pl.col(name).cast(pl.String) for name in ("slice", "class") if name in table]
        for role, auc, se in _area_columns(table.schema):
            # Weights and clusters make it larger, which only a standard error can tell.
            precision = 1 / pl.max_horizontal(guessing, se.pow(2))
            rows = table.select(
                model=pl.col(role).cast(pl.String),
                part=pl.concat_str(pl.lit(""), *apart, separator=","),
                precision=precision,
                shortfall=(precision * (0.5 - auc)).fill_nan(None),
            )
            sums = rows.drop_nulls().group_by("model", "part", maintain_order=True).sum()
            for name, part, total_precision, shortfall in sums.iter_rows():
                evidence = self._evidence[f"{role} {name!r}", part]
                evidence.precision += total_precision
                evidence.shortfall += shortfall


def _numeric_names(schema: pl.Schema) -> set[str]:
    """A table that is shown may have been edited, and some figures turned into text."""
    return {name for name, dtype in schema.items() if dtype.is_numeric()}


def _area_columns(schema: pl.Schema) -> Iterator[tuple[str, pl.Expr, pl.Expr]]:
    """For each ROC area of a table: the column that says whose, the area, and its `se` or 0."""
    names = _numeric_names(schema)
    unknown = pl.lit(0.0)

    def se_of(name: str) -> pl.Expr:
        return pl.col(f"{name}_se") if f"{name}_se" in names else unknown

    if name := next((name for name in _AUC_NAMES if name in names), None):
        yield "model", pl.col(name), se_of(name)
    elif "gini" in names:
        yield "model", (pl.col("gini") + 1) / 2, se_of("gini") / 2
    elif "metric" in schema and "value" in names:
        is_auc = pl.col("metric").cast(pl.String).is_in(_AUC_NAMES)
        yield "model", pl.when(is_auc).then("value"), unknown
        if "baseline" in schema and "baseline_value" in names:
            # A baseline stands beside each other model, and must count once.
            is_first = pl.col("model") == pl.col("model").first()
            yield "baseline", pl.when(is_auc & is_first).then("baseline_value"), unknown


def _areas_of_curves(points: pl.DataFrame) -> pl.DataFrame:
    """The area under some points of each curve, joined by straight lines, and its sizes."""
    if {"n", "positives"} <= _numeric_names(points.schema):
        sizes = {"n": pl.col("n").sum(), "positives": pl.col("positives").sum()}
    elif all(points.schema.get(cell) == pl.Int64 for cell in ("tp", "fp", "fn", "tn")):
        n, positives = pl.sum_horizontal("tp", "fp", "fn", "tn"), pl.col("tp") + pl.col("fn")
        sizes = {"n": n.first(), "positives": positives.first()}
    else:
        return points.clear().select("model", n=0, positives=0)  # Weights hide the sizes.
    fpr, recall = pl.col("fpr").sort(), pl.col("recall").sort()
    trapezoids = (fpr - fpr.shift(fill_value=0)) * (recall + recall.shift(fill_value=0)) / 2
    to_the_corner = (1 - fpr.last()) * (1 + recall.last()) / 2
    keys = points.columns[: points.columns.index("model") + 1]
    curves = points.group_by(map(column, keys), maintain_order=True)
    return curves.agg(roc_auc=trapezoids.sum() + to_the_corner, **sizes)
