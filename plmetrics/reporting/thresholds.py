"""The threshold at which a report reads each model."""

from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from plmetrics.errors import InputError
from plmetrics.inputs.values import threshold_for
from plmetrics.metrics.threshold import f1
from plmetrics.reporting.request import Request
from plmetrics.reporting.roster import Roster
from plmetrics.sources.source import Wanted, open_source
from plmetrics.tables.thresholds import is_table


@dataclass(frozen=True)
class Thresholds:
    """The models' thresholds by their names, and what is known of each model by its position."""

    by_model: dict[Any, float]
    is_probability: list[bool]
    is_lower: list[bool]
    # The models whose threshold was chosen from the data.
    tuned: list[int]

    @classmethod
    def of(cls, request: Request, roster: Roster, curves: pl.DataFrame) -> Self:
        """Take the given thresholds. Without any, cut probabilities at 0.5 and tune the others."""
        given = _by_model(request, roster)
        # After its first row, even a thinned curve has the highest and the lowest score.
        scores = pl.col("threshold").slice(1)
        summaries = (
            roster.results(curves)
            .rows.group_by("sample", "model", maintain_order=True)
            .agg(
                in_unit_range=scores.is_between(0, 1).all(),
                best=scores.get(f1().value.slice(1).arg_max(), null_on_oob=True),
            )
            .group_by("model")
            .agg(pl.col("in_unit_range").all(), pl.col("best").drop_nulls().first())
            .sort("model")
        )
        by_model, is_probability, tuned = {}, [], []
        for position, in_unit_range, best in summaries.iter_rows():
            model = roster.models[position]
            dtype = request.score_dtype(model)
            is_probability.append(in_unit_range and not (dtype.is_integer() or dtype == pl.Boolean))
            by_model[model] = threshold_for(given, model)
            if given is None and not in_unit_range and best is not None:
                by_model[model] = best
                tuned.append(position)
        is_lower = [request.job.rules.is_lower(model) for model in roster.models]
        return cls(by_model, is_probability, is_lower, tuned)

    def value(self, model: int) -> float:
        """The threshold of the model at a position."""
        return list(self.by_model.values())[model]


def _by_model(request: Request, roster: Roster) -> Any:
    """Turn a table of thresholds, such as that of `operating_point`, into one for each model."""
    if not is_table(request.threshold):
        return request.threshold
    wanted = Wanted([pl.col("threshold"), pl.col("^(slice|model)$")], numbers=["threshold"])
    table = open_source(request.threshold, wanted, request.storage_options).query().collect()
    if "slice" in table.columns:
        table = table.filter(slice="overall")
    if "model" not in table.columns:
        table = table.join(roster.models.to_frame(), how="cross")
    choices = table["model", "threshold"].unique()
    if choices.is_empty() or choices["model"].is_duplicated().any():
        raise InputError(
            "`threshold` does not have one value for each model, which a report needs. "
            "Give such a table, or use `evaluate` for thresholds by segment."
        )
    return dict(choices.iter_rows())
