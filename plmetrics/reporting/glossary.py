"""Plain meanings of the field's terms, each given where the page first uses it."""

import re
from collections.abc import Iterable

_MEANINGS = {
    "ROC AUC": "the chance that the model ranks a positive ahead of a negative. Guessing gives "
    "0.5, and 1 is perfect.",
    "Average precision": "the share of selected rows that are positive, averaged down the "
    "ranking. Guessing gives the share of positives.",
    "Significant": "more than chance explains. The p-value (p) is how often chance alone would "
    "give so large a difference.",
    "Interval": "the range in which the true figure lies, with {level} confidence.",
    "Selected": "the rows whose score reaches the threshold. Each is an alert.",
    "Selection rate": "the share of all rows that are selected.",
    "Recall": "the share of the positives that are selected.",
    "Precision": "the share of the selected rows that are positive.",
    "False positive rate": "the share of the negatives that are selected.",
    "Lift": "the share of positives among some rows, over their share among all rows.",
    "Impact ratio": "how often a group gets the favourable outcome, divided by how often the "
    "best-treated group does.",
    "Four-fifths rule": "no group should get the favourable outcome less than four fifths as "
    "often as the best-treated group.",
    "PSI": "the population stability index: how far the scores have moved from those of the "
    "reference. From 0.25 on, the move counts as large.",
    "Gini": "twice ROC AUC minus 1. Guessing gives 0, and 1 is perfect.",
    "KS": "the widest gap between the shares of positives and of negatives that are selected.",
    "F1": "a mean of precision and recall that is low if either is.",
    "Brier score": "the mean squared gap between the score and the outcome. Lower is better.",
    "Log loss": "how surprised the scores are by the outcomes, on average. Lower is better.",
}


class Glossary:
    """The terms that the page has yet to explain."""

    def __init__(self, level: float) -> None:
        self._left = {
            term: meaning.format(level=f"{100 * level:g}%") for term, meaning in _MEANINGS.items()
        }

    def explain(self, texts: Iterable[str]) -> dict[str, str]:
        """The meanings of the terms that some texts are the first to use."""
        # A name in quotes is the user's, and "average precision" is a term in itself.
        text = re.sub("“.*?”", "", " ".join(texts))
        found = [
            term
            for term in self._left
            if re.search(rf"(?<!average )\b{term}(s|ly)?\b", text, re.IGNORECASE)
        ]
        return {term: self._left.pop(term) for term in found}
