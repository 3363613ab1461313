"""Logistic regressions of the label on the logit of the probability, for all groups at once.

Newton's method needs only sums over the rows, so a round is one pass over the block, wherever its
rows are. Each group's model is

    log odds = intercept + slope * (logit - centre)

where `centre` is in the middle of the logits where the classes overlap, which keeps the two
coefficients well conditioned.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.table import Columns
from plmetrics.execution import interrupts, queries
from plmetrics.execution.arrays import Array, Bools, Floats, Ints
from plmetrics.metrics.definition import FittedTerm, Row
from plmetrics.metrics.probability import logit

# A fit takes about five rounds. From the far tail of the logistic curve, a round gains only one
# unit of log odds, and logits reach 36.
_MOST_ROUNDS = 200
# Newton's method squares the error, so after a step this small the error is lost in rounding.
_SMALL_STEP = 1e-8
# A relative rise in the loss that rounding can explain.
_LOSS_NOISE = 1e-10
# How far a round may move the log odds at the centre from 0. The limit grows with their size.
_LONGEST_STEP = 4.0
# Short slices keep a row's many intermediate values in the cache, and the rounding of sums small.
_SLICE_ROWS = 1 << 13


@dataclass(frozen=True)
class _Model:
    """The coefficients of each group."""

    intercept: Floats
    slope: Floats
    centre: Floats


def fit(block: Block, terms: Iterable[FittedTerm], sums: Columns) -> dict[str, Floats]:
    """Fit each term in each group, given its `P` and `N`. It is NaN where no best value exists.

    The result also holds what `influence` needs, under names that start with the term's.
    """
    fitted: dict[str, Floats] = {}
    for term in terms:
        rows = block.map(_with_logits)
        with np.errstate(all="ignore"):
            fitted |= _fit(rows, term, sums["P"], sums["N"])
    return fitted


def influence(term: FittedTerm, fitted: Callable[[str], pl.Expr], row: Row) -> pl.Expr:
    """The derivative of a fitted term by a row's weight.

    `fitted` gives each row its group's value of one of the results of `fit`. The sum of the
    derivative's squares over the rows is the sandwich estimate of the variance (White 1980).
    """
    parts = ("intercept", "slope", "centre", "information")
    intercept, slope, centre, information = (fitted(f"{term.name}:{part}") for part in parts)
    centred = logit(row.probability) - centre
    residual = row.label.cast(pl.Float64) - 1 / (1 + (-intercept - slope * centred).exp())
    gradient = residual * centred if term.coefficient == "slope" else residual
    return gradient / information


def _with_logits(rows: pl.DataFrame) -> pl.DataFrame:
    if "weight" in rows.columns:
        rows = rows.filter(pl.col("weight") > 0)
    kept = (pl.col(name) for name in ("group", "label", "weight") if name in rows.columns)
    return queries.select(rows, [*kept, logit(pl.col("probability")).alias("logit")])


def _fit(block: Block, term: FittedTerm, positives: Floats, negatives: Floats) -> dict[str, Floats]:
    free_slope = term.coefficient == "slope"
    zeros, ones = np.zeros(block.groups), np.ones(block.groups)
    if free_slope:
        # Unless the classes' logits overlap, a steeper slope always fits better.
        least, greatest = _extreme_logits(block)
        exists = (least[0] < greatest[1]) & (least[1] < greatest[0])
        centre = (least.max(axis=0) + greatest.min(axis=0)) / 2
        start = _Model(np.log(positives / negatives), zeros, centre)
    else:
        exists, start = (positives > 0) & (negatives > 0), _Model(zeros, ones, zeros)
    model, information = _newton(block, start, exists, free_slope=free_slope)
    return {
        term.name: model.slope if free_slope else model.intercept,
        f"{term.name}:intercept": model.intercept,
        f"{term.name}:slope": model.slope,
        f"{term.name}:centre": model.centre,
        f"{term.name}:information": information,
    }


def _extreme_logits(block: Block) -> tuple[Floats, Floats]:
    """The least and the greatest logits, with a row for each label and a column for each group."""

    def extremes(rows: pl.DataFrame) -> pl.DataFrame:
        by_class = rows.lazy().group_by("group", pl.col("label").cast(pl.UInt8))
        query = by_class.agg(least=pl.col("logit").min(), greatest=pl.col("logit").max())
        return queries.collect(query, rows.height)

    least, greatest = np.full((2, block.groups), np.inf), np.full((2, block.groups), -np.inf)
    for found in block.rows.compute(extremes):
        at = found["label"].to_numpy(), found["group"].to_numpy()
        least[at] = np.minimum(least[at], found["least"].to_numpy())
        greatest[at] = np.maximum(greatest[at], found["greatest"].to_numpy())
    return least, greatest


def _newton(
    block: Block, start: _Model, exists: Bools, *, free_slope: bool
) -> tuple[_Model, Floats]:
    """Minimise the log loss. Give the model, and the information on the coefficient of interest."""
    centre = start.centre
    # The first axis of these is the intercept and the slope.
    best = np.array([start.intercept, start.slope])
    step = np.zeros_like(best)
    best_loss = np.full(block.groups, np.inf)
    information, mean_logit = np.full((2, block.groups), np.nan)
    active, in_block = exists.copy(), block.groups

    for _ in range(_MOST_ROUNDS):
        if not active.any():
            break
        interrupts.check()
        if 2 * active.sum() <= in_block:
            block, in_block = block.map(partial(_of_groups, active.copy())), active.sum()
        trial = best + step
        sums = _derivatives(block, _Model(trial[0], trial[1], centre), free_slope=free_slope)
        improved = active & (sums["loss"] <= best_loss * (1 + _LOSS_NOISE))
        newton_step, trial_information, trial_mean = _solve(sums, free_slope=free_slope)
        newton_step /= np.maximum(np.abs(newton_step[0]) / (_LONGEST_STEP + np.abs(trial[0])), 1)

        # A step that overshot is halved and tried again.
        best = np.where(improved, trial, best)
        step = np.where(improved, newton_step, np.where(active, step / 2, step))
        best_loss = np.where(improved, sums["loss"], best_loss)
        information = np.where(improved, trial_information, information)
        mean_logit = np.where(improved, trial_mean, mean_logit)
        active &= (np.abs(step) > _SMALL_STEP * (1 + np.abs(best))).any(axis=0)

    intercept, slope = np.where(exists & ~active, best + step, np.nan)
    # Centred on the mean logit, the slope's influence does not involve the intercept's.
    return _Model(intercept + slope * mean_logit, slope, centre + mean_logit), information


def _of_groups(kept: Bools, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(kept[rows["group"].to_numpy()])


def _derivatives(block: Block, model: _Model, *, free_slope: bool) -> dict[str, Floats]:
    """Sum the log loss, the residuals (its gradient) and the variances (its curvature)."""
    groups = block.groups

    def of_chunk(chunk: pl.DataFrame) -> Iterator[Mapping[str, Array]]:
        for rows in chunk.iter_slices(max(_SLICE_ROWS, groups)):
            group = rows["group"].to_numpy().astype(np.intp)
            weight = rows["weight"].to_numpy() if "weight" in rows.columns else 1.0
            with np.errstate(all="ignore"):  # Groups that have no fit carry NaN or infinity.
                values = _of_rows(rows, group, model, free_slope=free_slope)
                sums = {name: np.bincount(group, values[name] * weight, groups) for name in values}
            yield sums

    def added(parts: Iterable[Mapping[str, Array]]) -> dict[str, Floats]:
        sums: dict[str, Floats] = {}
        for part in parts:
            sums |= {name: sums.get(name, 0.0) + value for name, value in part.items()}
        return sums

    return added(block.rows.compute(lambda chunk: added(of_chunk(chunk))))


def _of_rows(rows: pl.DataFrame, group: Ints, model: _Model, *, free_slope: bool) -> Columns:
    """Each row's part in the loss and in its derivatives."""
    centred = rows["logit"].to_numpy() - model.centre[group]
    log_odds = model.intercept[group] + model.slope[group] * centred
    # All is written in the chance of the less likely class, which keeps its digits however small.
    odds_against = np.exp(-np.abs(log_odds))
    unlikely = odds_against / (1 + odds_against)
    is_likely_positive = log_odds > 0
    mistake = np.subtract(rows["label"].to_numpy(), is_likely_positive, dtype=np.float64)
    doubt = np.where(is_likely_positive, unlikely, -unlikely)
    variance = unlikely * (1 - unlikely)
    values = {
        "loss": np.log1p(odds_against) - mistake * log_odds,
        # The two parts of the residual are summed apart, or the first would round the second away.
        "mistakes": mistake,
        "doubt": doubt,
        "variance": variance,
    }
    if free_slope:
        values["residual_by_logit"] = (mistake + doubt) * centred
        values["variance_by_logit"] = variance * centred
        values["variance_by_square"] = variance * centred * centred
    return values


def _solve(sums: Columns, *, free_slope: bool) -> tuple[Floats, Floats, Floats]:
    """Newton's step, the information on the last coefficient, and the mean of the centred logits.

    This is a weighted least-squares fit of the residuals, with the variances as the weights.
    """
    residual, variance = sums["mistakes"] + sums["doubt"], sums["variance"]
    if not free_slope:
        zeros = np.zeros_like(variance)
        return np.array([residual / variance, zeros]), variance, zeros
    mean = sums["variance_by_logit"] / variance
    information = sums["variance_by_square"] - mean * sums["variance_by_logit"]
    slope_step = (sums["residual_by_logit"] - mean * residual) / information
    return np.array([residual / variance - mean * slope_step, slope_step]), information, mean
