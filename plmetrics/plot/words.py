"""What metrics and counts are called where people read them."""

from plmetrics.metrics import find_definition

# A metric that is not listed is called by its name, with spaces for underscores.
_TITLES = {
    "roc_auc": "ROC AUC",
    "pr_auc": "PR AUC",
    "partial_roc_auc": "partial ROC AUC",
    "gini": "Gini",
    "ks": "KS",
    "best_f1": "best F1",
    "recall_at_fpr": "recall at FPR",
    "ndcg": "NDCG",
    "tp": "true positives",
    "fp": "false positives",
    "fn": "false negatives",
    "tn": "true negatives",
    "fpr": "false positive rate",
    "fnr": "false negative rate",
    "npv": "NPV",
    "f1": "F1",
    "f_beta": "F-beta",
    "mcc": "MCC",
    "cohen_kappa": "Cohen's kappa",
    "jaccard": "Jaccard index",
    "lr_positive": "positive likelihood ratio",
    "lr_negative": "negative likelihood ratio",
    "informedness": "informedness (Youden's J)",
    "brier": "Brier score",
    "ece": "ECE",
    "observed_to_expected": "observed over expected",
    "bpsn_auc": "BPSN AUC",
    "bnsp_auc": "BNSP AUC",
    "sensitivity": "sensitivity",
}


def title_of(metric: str) -> str:
    """A metric's name within a sentence. An alias gets the title of the metric that it means."""
    name, _, parameter = metric.partition(":")
    if name not in _TITLES and (definition := find_definition(name)) is not None:
        name = definition.name
    return f"{_TITLES.get(name, name.replace('_', ' '))} {parameter}".strip()


def capitalised(text: str) -> str:
    """The text as the start of a sentence."""
    return text[:1].upper() + text[1:]


def counted(count: int, noun: str) -> str:
    """A number and its noun."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
