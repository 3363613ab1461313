"""What to say of scores that rank worse than chance, as a credit score does when it is misread."""

import polars as pl

from plmetrics.reporting.blocks import Finding
from plmetrics.reporting.tables import Tables
from plmetrics.reporting.wording import decimal

# Read the other way round, a model with a lower ROC AUC than this is hardly better than guessing.
_CONTENDER = 0.55
_MOST_NAMED = 4


def might_win(rows: pl.DataFrame, is_backwards: pl.Expr) -> list[int]:
    """Of some overall rows, the backwards models that might win if read the other way round."""
    best_of_others = pl.col("roc_auc").filter(~is_backwards).max().fill_null(0)
    is_contender = 1 - pl.col("roc_auc") >= pl.min_horizontal(best_of_others, _CONTENDER)
    return rows.filter(is_backwards & is_contender)["model"].to_list()


def headline(tables: Tables, models: list[int]) -> str:
    """Name some models that run backwards."""
    claim = f"scores of {tables.roster.names(models)} run backwards"
    return f"The {claim}" if len(tables.roster.models) == 1 else f"No winner: the {claim}"


def with_caveat(tables: Tables, finding: Finding | None) -> Finding | None:
    """Add to a finding that it leaves out the models that run backwards."""
    if finding is None or not tables.backwards:
        return finding
    names = tables.roster.names(tables.backwards)
    caveat = f"Not judged, as the scores run backwards: {names}."
    return finding._replace(details=[*finding.details, caveat])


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
            sentences.append(remedy.format(option, tables.roster.names(models)))
    sentences.append(
        "Otherwise check which label is the positive one. Until then the figures of such a model "
        "mislead, and it gets no all-clear below."
    )
    return sentences
