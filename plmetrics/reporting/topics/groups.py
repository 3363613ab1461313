"""Judging the sensitive groups, for the finding on fairness and for its section."""

import polars as pl

from plmetrics.plot.dots import FOUR_FIFTHS
from plmetrics.plot.results import Results
from plmetrics.reporting.evidence import widened
from plmetrics.reporting.tables import RATES, Tables

# The gaps of a group with fewer rows are not tested.
FEWEST = 30
# A ratio of exactly four fifths passes, however it was rounded.
IS_BELOW_FOUR_FIFTHS = pl.col("impact_ratio") < FOUR_FIFTHS - 1e-12
# The rows of one attribute, sample and model are compared with each other.
AUDIT = ["slice", "sample", "model"]
# By the favourable outcome: 1 if more of a rate is worse for a group, and -1 if less is. With none
# given, more errors are worse. A rate that is not listed is neither.
_HARM = {
    None: {"recall": -1, "fpr": 1, "precision": -1},
    "selected": {"selection_rate": -1, "recall": -1, "fpr": -1},
    "unselected": {"selection_rate": 1, "recall": 1, "fpr": 1, "precision": -1},
}


def harm_of(tables: Tables, rate: str) -> int:
    """Which way a gap in a rate harms a group: 1 upwards, -1 downwards, or 0 neither."""
    return _HARM[tables.request.favorable].get(rate, 0)


def judged_groups(tables: Tables, table: pl.DataFrame) -> Results:
    """The rows of `fairness`, with these columns more.

    `is_large`: the group can be judged.
    `reference`: the segment of the group that its rates are compared with.
    `<rate>_gap`: the rate differs significantly from that group's.
    `best`: the segment of the best-treated group.
    `is_adverse`: the group fails the four-fifths rule.
    """
    results, confidence = tables.roster.results(table), tables.request.confidence
    no = pl.lit(value=False)
    rows = results.rows.with_columns(slice=table["slice"], is_large=pl.col("n") >= FEWEST)
    is_compared = pl.col("is_large") & ~pl.col("is_reference")
    is_compared &= (pl.col("is_large") & pl.col("is_reference")).any().over(AUDIT)
    rows = rows.with_columns(is_compared=is_compared, reference=_segment_where("is_reference"))

    marks = dict.fromkeys([*(f"{rate}_gap" for rate in RATES), "is_adverse"], no)
    if "impact_ratio" in rows.columns:
        rows = rows.with_columns(best=_segment_where("is_impact_reference"))
        # A small group fails the rule only if all of its interval does.
        is_sure = no if confidence is None else pl.col("impact_ratio_upper") < FOUR_FIFTHS
        marks["is_adverse"] = IS_BELOW_FOUR_FIFTHS & (pl.col("is_large") | is_sure)
    if confidence is not None:
        tests = int(rows["is_compared"].sum()) * len(RATES)
        for rate in RATES:
            lower, upper = (
                widened(f"{rate}_difference", end, confidence, tests) for end in ("lower", "upper")
            )
            marks[f"{rate}_gap"] = pl.col("is_compared") & ((lower > 0) | (upper < 0))
        upper = widened("selection_rate_difference", "upper", confidence, tests)
        rows = rows.with_columns(margin=upper - pl.col("selection_rate_difference"))
    is_sound = ~pl.col("model").is_in(tables.backwards)
    # The four-fifths rule is about who is selected at a given threshold, however well or badly.
    exempt = [] if tables.request.threshold is None else ["is_adverse"]
    marks = {name: mark if name in exempt else mark & is_sound for name, mark in marks.items()}
    return results.having(rows.with_columns(**marks).with_columns(pl.col(*marks).fill_null(no)))


def worse_off(tables: Tables, rate: str) -> pl.Expr:
    """For a row with a gap in a rate, the segment that it harms, which may be the reference."""
    is_better_off = pl.col(f"{rate}_difference") * harm_of(tables, rate) < 0
    return pl.when(is_better_off).then("reference").otherwise("segment")


def _segment_where(flag: str) -> pl.Expr:
    return pl.col("segment").filter(flag).first().over(AUDIT)
