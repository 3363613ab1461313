"""Other names of the metrics, and the hint for a name that is not known."""

import re
from collections.abc import Iterable

from plmetrics.errors import InputError, listing

# Accepted wherever a metric is named.
ALIASES = {
    "sensitivity": "recall",
    "tpr": "recall",
    "tnr": "specificity",
    "ppv": "precision",
    "auc": "roc_auc",
    "auroc": "roc_auc",
    "auprc": "average_precision",
    "aucpr": "average_precision",
}

# What other libraries and fields call a metric. These are only answered with its name here.
_SYNONYMS = {
    "roc_auc": "roc auc_roc c_statistic c_index concordance",
    "gini": "somers_d accuracy_ratio",
    "average_precision": "ap map avg_precision",
    "partial_roc_auc": "pauc partial_auc",
    "equal_error_rate": "eer",
    "precision_at_top": "precision_at_k top_k_precision",
    "recall_at_top": "recall_at_k top_k_recall capture_rate",
    "lift_at_top": "lift_at_k top_decile_lift",
    "recall_at_fpr": "tpr_at_fpr",
    "specificity_at_recall": "specificity_at_sensitivity",
    "tp": "true_positives",
    "fp": "false_positives",
    "fn": "false_negatives",
    "tn": "true_negatives",
    "accuracy": "acc",
    "recall": "sens true_positive_rate hit_rate",
    "specificity": "spec true_negative_rate selectivity",
    "precision": "positive_predictive_value",
    "npv": "negative_predictive_value",
    "fpr": "false_positive_rate false_alarm_rate fall_out",
    "fnr": "false_negative_rate miss_rate",
    "f1": "f_measure dice",
    "f_beta": "f2",
    "mcc": "matthews_corrcoef phi",
    "cohen_kappa": "kappa",
    "jaccard": "iou",
    "informedness": "youden youden_j j_index",
    "lr_positive": "lr+ plr positive_likelihood_ratio",
    "lr_negative": "lr- nlr negative_likelihood_ratio",
    "brier": "mse brier_score_loss",
    "log_loss": "cross_entropy binary_crossentropy neg_log_loss",
    "ece": "expected_calibration_error",
    "observed_to_expected": "oe oe_ratio",
    "calibration_intercept": "citl calibration_in_the_large",
}

# Names that look alike often mean different metrics: `ppv` and `npv`, or `false_discovery_rate`
# and `false_alarm_rate`. So only what is close enough to be a slip of the keyboard gets a hint.
_TYPO_SIMILARITY = 0.86


def _plain(name: str) -> str:
    """A name without its case, its separators and scikit-learn's suffix."""
    return re.sub(r"[\s_.]|-(?!$)", "", name.lower().replace("@", "at")).removesuffix("score")


def unknown_metric(name: str, valid: Iterable[str], what: str = "metric") -> InputError:
    """Make the error for a name that is not `valid`, with the metric that it most likely means."""
    from difflib import get_close_matches

    names = list(valid)
    meanings = {
        _plain(synonym): meant
        for meant, synonyms in _SYNONYMS.items()
        for synonym in synonyms.split()
        if meant in names
    }
    meanings |= {_plain(alias): meant for alias, meant in ALIASES.items() if meant in names}
    meanings |= {_plain(known): known for known in names}

    if nearest := get_close_matches(_plain(name), meanings, n=1, cutoff=_TYPO_SIMILARITY):
        hint = f"Did you mean {meanings[nearest[0]]!r}?"
    else:
        hint = f"Choose from {listing(names, len(names))}."
    return InputError(f"There is no {what} {name!r}. {hint}")
