"""The thresholds and the numbers of alerts that people type, and the bins of a histogram."""

import math

import polars as pl

# Round thresholds are finer near 0, where most probabilities are, over this many decades.
_THRESHOLD_DECADES = 3
# The share of each class that may lie beyond either end of a histogram, and joins its last bin.
_TAIL = 0.002


def round_numbers(low: float, high: float, most: int) -> list[float]:
    """Multiples of 1, 2 or 5 times a power of ten that span a range in about `most` steps."""
    least_step = (high - low) / most
    exponent = math.floor(math.log10(least_step))
    step = next(digit for digit in (1, 2, 5, 10) if digit * 10.0**exponent >= 0.999 * least_step)
    first, last = (end / (step * 10.0**exponent) for end in (low, high))
    multiples = range(math.floor(first), math.ceil(last) + 1)
    # Read from text, each is the very number that a reader types.
    return sorted({float(f"{multiple * step}e{exponent}") for multiple in multiples})


def usual_range(curve: pl.DataFrame) -> tuple[float, float]:
    """The range of a curve's scores, without the outliers that would flatten a histogram."""
    rates = pl.col("recall", "fpr")
    has_begun = pl.any_horizontal(rates >= _TAIL)
    has_ended = pl.all_horizontal(rates.shift().fill_null(rates.is_null()) >= 1 - _TAIL)
    scores = curve.filter(has_begun, ~has_ended, pl.col("threshold").is_finite())["threshold"]
    low, high = min(scores, default=0.0), max(scores, default=1.0)
    # A constant score still needs a bin, and the width of the range must not overflow.
    margin = max(abs(low) / 10, 0.5) if math.isclose(low, high, abs_tol=1e-300) else 0.0
    return max(low - margin, -1e300), min(high + margin, 1e300)


def round_thresholds(curve: pl.DataFrame, usual: tuple[float, float], most: int) -> set[float]:
    """Round numbers over all of a curve's scores, over its usual ones, and finer ones near 0."""
    scores = curve["threshold"].filter(curve["threshold"].abs() < 1e300)
    low, high = min(scores, default=0.0), max(scores, default=0.0)
    reaches = (max(map(abs, usual)) / 10**decade for decade in range(1, _THRESHOLD_DECADES))
    spans = [(low, high), usual, *((max(low, -reach), min(high, reach)) for reach in reaches)]
    return {
        threshold
        for start, end in spans
        if start < end
        for threshold in round_numbers(start, end, most // len(spans))
    }


def round_counts(total: float, most: int) -> list[int]:
    """About `most` numbers of alerts up to `total`: all the lowest, and round ones beyond."""
    decades = range(2, max(math.ceil(math.log10(total)), 2) + 1)
    counts = set(range(most // 3))
    for decade in decades:
        counts.update(map(int, round_numbers(0, 10**decade, most // len(decades))))
    return sorted(counts - {0})
