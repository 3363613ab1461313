"""Noticing, from a result table alone, a model that ranks significantly worse than chance."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from plmetrics.metrics.names import ALIASES

# A model that guesses falls so many standard errors below 0.5 once in 200 tables.
_SIGNIFICANT_Z = 2.576
_AUC_NAMES = ["roc_auc", *(alias for alias, name in ALIASES.items() if name == "roc_auc")]


@dataclass
class _Evidence:
    """Sums over segments, each weighted by its precision: one over the variance of its area."""

    precision: float = 0.0
    weighted_auc: float = 0.0


class ChanceTest:
    """Watches the batches of a table, and pools each model's ROC AUC over the segments."""

    def __init__(self) -> None:
        # Slices share their rows, so each is evidence apart.
        self._by_model_and_slice: dict[tuple[str, str], _Evidence] = defaultdict(_Evidence)

    def watch(self, batch: pl.DataFrame) -> None:
        """Take in the next rows."""
        if not {"model", "n", "positives"} <= {*batch.columns}:
            return
        positives = pl.col("positives").cast(pl.Float64)
        negatives = pl.col("n") - positives
        # The variance of the area of a model that guesses (Mann and Whitney 1947).
        guessing = (positives + negatives + 1) / (12 * positives * negatives)
        for model, auc, se in _areas(batch.columns):
            # Weights and clusters make it larger, which only a standard error can tell.
            precision = 1 / pl.max_horizontal(guessing, se.pow(2))
            rows = batch.select(
                model=model.cast(pl.String),
                slice=pl.col("slice").cast(pl.String) if "slice" in batch.columns else pl.lit(""),
                precision=precision,
                weighted_auc=precision * auc,
            )
            sums = rows.drop_nulls().group_by("model", "slice", maintain_order=True).sum()
            for name, slice_name, total_precision, weighted_auc in sums.iter_rows():
                evidence = self._by_model_and_slice[name, slice_name]
                evidence.precision += total_precision
                evidence.weighted_auc += weighted_auc

    def notices(self) -> list[str]:
        """A sentence about each model that ranks backwards."""
        backwards: dict[str, float] = {}
        for (model, _), evidence in self._by_model_and_slice.items():
            if evidence.precision > 0:
                auc = evidence.weighted_auc / evidence.precision
                if (0.5 - auc) * evidence.precision**0.5 > _SIGNIFICANT_Z:
                    backwards.setdefault(model, auc)
        return [
            f"The model {model!r} ranks worse than chance, with a ROC AUC of about {auc:.2f}. Its "
            "scores may run the other way: check `lower_is_positive` and `pos_label`."
            for model, auc in backwards.items()
        ]


def _areas(columns: list[str]) -> Iterator[tuple[pl.Expr, pl.Expr, pl.Expr]]:
    """Where a table has ROC areas: the model, the area and its standard error, or 0."""
    model, unknown = pl.col("model"), pl.lit(0.0)

    def se_of(name: str) -> pl.Expr:
        return pl.col(f"{name}_se") if f"{name}_se" in columns else unknown

    if name := next((name for name in _AUC_NAMES if name in columns), None):
        yield model, pl.col(name), se_of(name)
    elif "gini" in columns:
        yield model, (pl.col("gini") + 1) / 2, se_of("gini") / 2
    elif {"metric", "value"} <= {*columns}:
        is_auc = pl.col("metric").cast(pl.String).is_in(_AUC_NAMES)
        yield model, pl.when(is_auc).then("value"), unknown
        if {"baseline", "baseline_value"} <= {*columns}:
            # A baseline stands beside each other model, and must count once.
            is_first = model == model.first()
            yield pl.col("baseline"), pl.when(is_auc & is_first).then("baseline_value"), unknown
