"""What to say of scores that rank worse than chance, as a credit score does when it is misread."""

import polars as pl

from plmetrics.reporting.blocks import Finding
from plmetrics.reporting.tables import Tables
from plmetrics.reporting.wording import decimal, listed

# Read the other way round, a model with a lower ROC AUC than this is hardly better than guessing.
_CONTENDER = 0.55
_MOST_NAMED = 4


def decides_nothing(tables: Tables) -> bool:
    """Whether a model that runs backwards might win once it is read the other way round."""
    is_backwards, area = pl.col("model").is_in(tables.backwards), pl.col("roc_auc")
    best_of_others = area.filter(~is_backwards).max().fill_null(0)
    might_win = 1 - area.filter(is_backwards) >= pl.min_horizontal(best_of_others, _CONTENDER)
    return bool(tables.overall.select(might_win.any()).item())


def headline(tables: Tables) -> str:
    """Name the models that run backwards."""
    claim = f"scores of {_names(tables)} run backwards"
    return f"The {claim}" if len(tables.roster.models) == 1 else f"No winner: the {claim}"


def with_caveat(tables: Tables, finding: Finding | None) -> Finding | None:
    """Add to a finding that it leaves out the models that run backwards."""
    if finding is None or not tables.backwards:
        return finding
    caveat = f"Not judged, as the scores run backwards: {_names(tables)}."
    return finding._replace(details=[*finding.details, caveat])


def _names(tables: Tables) -> str:
    return listed(map(tables.roster.name, tables.backwards))


def details(tables: Tables) -> list[str]:
    """The figures of the models that run backwards, and the option that turns them round."""
    if not tables.backwards:
        return []
    rows = tables.overall.filter(pl.col("model").is_in(tables.backwards), pl.col("roc_auc") < 0.5)
    sentences = [
        f"{tables.roster.name(model, sample)} runs backwards: its ROC AUC is {decimal(area)}, "
        f"which is worse than guessing. Read the other way round, it is {decimal(1 - area)}."
        for model, sample, area in rows["model", "sample", "roc_auc"].head(_MOST_NAMED).rows()
    ]
    lower_models = tables.thresholds.is_lower
    option = "lower_is_positive (--lower-is-positive on the command line)"
    for is_lower, remedy in (
        (False, "If lower scores mean more positive, as with a credit score, set {} for {}."),
        (True, "If higher scores mean more positive, remove {} for {}."),
    ):
        models = [model for model in tables.backwards if lower_models[model] == is_lower]
        if models:
            sentences.append(remedy.format(option, listed(map(tables.roster.name, models))))
    sentences.append(
        "Otherwise check which label is the positive one. Until then the figures of such a model "
        "mislead, and it gets no all-clear below."
    )
    return sentences
