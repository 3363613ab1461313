"""What a call of a metric function asks for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import polars as pl

from plmetrics.errors import check_choice
from plmetrics.expressions.keywords import Values
from plmetrics.inputs import checks, values
from plmetrics.inputs.values import Missing, Rules, Threshold
from plmetrics.metrics import Metric
from plmetrics.metrics.definition import RowTerm
from plmetrics.native.rows import Given, Inputs, Scored, scored


@dataclass(frozen=True)
class Request:
    """Some metrics or the curve, with the keywords of the call."""

    shape: Literal["value", "struct", "curve"]
    metrics: Sequence[Metric]
    threshold: Threshold | None = None
    weight: Values | None = None
    pos_label: Any = None
    lower_is_positive: bool | str | Iterable[str] | None = None
    missing: Missing = "raise"
    native: bool = False

    def __post_init__(self) -> None:
        check_choice("missing", self.missing, get_args(Missing))
        if not isinstance(self.threshold, Mapping | None):
            values.as_threshold(self.threshold)

    @property
    def is_additive(self) -> bool:
        """Whether plain sums over the rows give the result, so that no group need be held."""
        terms = [term for metric in self.metrics for term in metric.formula.terms]
        return bool(terms) and all(isinstance(term, RowTerm) and not term.bins for term in terms)

    @property
    def fields(self) -> dict[str, pl.DataType]:
        """The dtype of each metric's value."""
        weighted = self.weight is not None
        return {metric.name: metric.dtype(weighted=weighted) for metric in self.metrics}

    def rules(self, score: str, label: str, weight: str | None = None) -> Rules:
        """The rules for the values of columns that have these names."""
        rules = Rules(
            label,
            (score,),
            weight,
            self.pos_label,
            self.missing,
            lower_is_positive=values.named_models(self.lower_is_positive),
        ).serving(self.metrics, self.threshold)
        if rules.cutoff_for is not None:
            threshold = values.threshold_for(self.threshold, score)
            if not 0 <= (1 - threshold if rules.is_lower(score) else threshold) < 1:
                raise checks.cutoff_error(rules, threshold)
        return rules

    def typed_inputs(self, columns: Sequence[Given]) -> Inputs:
        """Check the dtypes of the score, the label and any weight."""
        inputs = Inputs(self.rules(*(column.name for column in columns)), *columns)
        for role, column in inputs.by_role.items():
            assert column.dtype is not None
            if role == "score":
                values.check_score_dtype(inputs.rules, column.name, column.dtype)
            elif role == "weight":
                values.check_number_dtype(role, column.name, column.dtype)
            elif self.pos_label is not None or column.dtype.is_nested() or column.dtype.is_object():
                # Other labels are checked with their values, which the message can then show.
                values.check_label_dtype(inputs.rules, column.dtype)
        return inputs

    def scored(self, inputs: Inputs) -> Scored:
        """One model's rows, as the native plan reads them."""
        rules, name = inputs.rules, inputs.score.name
        threshold = values.threshold_for(self.threshold if rules.selects else None, name)
        return scored(inputs, threshold, lower_is_positive=rules.is_lower(name))
