"""What metrics and values from the data are called where people read them."""

import re
from collections import Counter
from collections.abc import Iterable

_TITLES = {
    "roc_auc": "ROC AUC",
    "pr_auc": "PR AUC",
    "partial_roc_auc": "partial ROC AUC",
    "gini": "Gini",
    "ks": "KS",
    "best_f1": "best F1",
    "recall_at_fpr": "recall at FPR",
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
    "brier": "Brier score",
    "ece": "ECE",
    "bpsn_auc": "BPSN AUC",
    "bnsp_auc": "BNSP AUC",
}
# Characters that XML forbids, or that would reorder the text around a name.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")


def title_of(metric: str) -> str:
    """A metric's name within a sentence."""
    name, _, parameter = metric.partition(":")
    return f"{_TITLES.get(name, name.replace('_', ' '))} {parameter}".strip()


def capitalised(text: str) -> str:
    """The text as the start of a sentence."""
    return text[:1].upper() + text[1:]


def counted(count: int, noun: str) -> str:
    """A number and its noun."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def text_of(value: object, longest: int = 80) -> str:
    """A value of any type as one short line."""
    text = "(missing)" if value is None else _UNPRINTABLE.sub(" ", str(value)) or "(empty)"
    half = longest // 2
    return text if len(text) <= longest else f"{text[:half]}…{text[1 - half :]}"


def distinct(texts: Iterable[str]) -> list[str]:
    """Number the repeats among texts, so that different things never share a name."""
    names: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for text in texts:
        name = text
        while name in names:
            repeats[text] += 1
            name = f"{text} ({repeats[text] + 1})"
        names[name] = None
    return list(names)
