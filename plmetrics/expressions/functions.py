"""The typed twins of the `Expr.metrics` methods: label first, as in scikit-learn.

Every public name here is exported from `plmetrics` and becomes a method of the namespace.
"""

import typing as _t

import polars as _pl

from plmetrics.expressions import building as _build
from plmetrics.expressions import twins as _twins
from plmetrics.metrics import definition as _metrics

roc_auc = _twins.plain("roc_auc")
gini = _twins.plain("gini")
average_precision = _twins.plain("average_precision")
pr_auc = _twins.plain("pr_auc")
average_precision_at_prevalence = _twins.parametric("average_precision_at_prevalence")
partial_roc_auc = _twins.parametric("partial_roc_auc")
ks = _twins.plain("ks")
precision_at_recall = _twins.parametric("precision_at_recall")
recall_at_precision = _twins.parametric("recall_at_precision")
recall_at_fpr = _twins.parametric("recall_at_fpr")
best_f1 = _twins.plain("best_f1")
precision_at_top = _twins.parametric("precision_at_top")
recall_at_top = _twins.parametric("recall_at_top")
lift_at_top = _twins.parametric("lift_at_top")
ndcg = _twins.parametric("ndcg")
specificity_at_recall = _twins.parametric("specificity_at_recall")
equal_error_rate = _twins.plain("equal_error_rate")

tp = _twins.selecting("tp")
fp = _twins.selecting("fp")
fn = _twins.selecting("fn")
tn = _twins.selecting("tn")
accuracy = _twins.selecting("accuracy")
balanced_accuracy = _twins.selecting("balanced_accuracy")
precision = _twins.selecting("precision")
recall = _twins.selecting("recall")
specificity = _twins.selecting("specificity")
fpr = _twins.selecting("fpr")
fnr = _twins.selecting("fnr")
npv = _twins.selecting("npv")
selection_rate = _twins.selecting("selection_rate")
f1 = _twins.selecting("f1")
f_beta = _twins.parametric("f_beta")
mcc = _twins.selecting("mcc")
cohen_kappa = _twins.selecting("cohen_kappa")
jaccard = _twins.selecting("jaccard")
informedness = _twins.selecting("informedness")
lift = _twins.selecting("lift")
lr_positive = _twins.selecting("lr_positive")
lr_negative = _twins.selecting("lr_negative")
net_benefit = _twins.selecting("net_benefit")

brier = _twins.plain("brier")
log_loss = _twins.plain("log_loss")
ece = _twins.parametric("ece")
observed_to_expected = _twins.plain("observed_to_expected")
calibration_slope = _twins.plain("calibration_slope")
calibration_intercept = _twins.plain("calibration_intercept")


def summary(
    label: _build.Column,
    score: _build.Column,
    metrics: str | _t.Iterable[str] | None = None,
    **options: _t.Unpack[_build.ThresholdOptions],
) -> _pl.Expr:
    """Compute a struct of several metrics from one sort. The defaults are `evaluate`'s.

    Examples:
        >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [0.9, 0.4, 0.4, 0.2]})
        >>> df.select(plm.summary("y", "p", ["roc_auc", "recall"], threshold=0.5)).item()
        {'roc_auc': 0.875, 'recall': 0.5}
    """
    names = _metrics.default_metrics(options.get("threshold")) if metrics is None else metrics
    return _build.metrics_expression(
        label, score, _metrics.parse_metrics(names), struct=True, **options
    )


def confusion_matrix(
    label: _build.Column, score: _build.Column, **options: _t.Unpack[_build.ThresholdOptions]
) -> _pl.Expr:
    """Compute a struct of `tp`, `fp`, `fn` and `tn`.

    Examples:
        >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [0.9, 0.4, 0.4, 0.2]})
        >>> df.select(plm.confusion_matrix("y", "p", threshold=0.3)).item()
        {'tp': 2, 'fp': 1, 'fn': 0, 'tn': 1}
    """
    return summary(label, score, ["tp", "fp", "fn", "tn"], **options)


def curve(
    label: _build.Column, score: _build.Column, **options: _t.Unpack[_build.Options]
) -> _pl.Expr:
    """Compute one list of structs, with the columns of `curves`.

    Examples:
        >>> df = pl.DataFrame({"y": [1, 0, 1], "p": [0.9, 0.4, 0.4]})
        >>> df.select(plm.curve("y", "p")).item().struct.field("recall").to_list()
        [0.0, 0.5, 1.0]
    """
    return _build.curve_expression(label, score, **options)
