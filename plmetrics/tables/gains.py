"""`gains`: the decile table, or what the top of a ranking catches."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.curve import CELLS
from plmetrics.counts.points import Places, first_of_sections
from plmetrics.counts.table import Columns as Totals
from plmetrics.counts.totals import sum_rows, weighted
from plmetrics.errors import InputError, check_count
from plmetrics.execution.arrays import Floats, Ints
from plmetrics.inputs.values import Missing
from plmetrics.metrics.ranking import TOLERANCE
from plmetrics.tables.job import Job
from plmetrics.tables.layout import Column, Columns
from plmetrics.tables.options import Classes, Models, Options, Slices, WeightKind
from plmetrics.tables.point_plans import plan_points
from plmetrics.tables.running import Table, table_by_segment
from plmetrics.tables.verb import verb

if TYPE_CHECKING:
    from distributed import Client

MOST_BANDS = 10_000
_RATIOS = ("prevalence", "lift", "selection_rate", "recall", "fpr", "precision", "cumulative_lift")


@verb
def gains(
    data: Any,
    label: Column,
    scores: Columns,
    *,
    by: Columns | None = None,
    slices: Slices | None = None,
    classes: Classes | None = None,
    bins: int | None = None,
    top: float | str | Iterable[float | str] | None = None,
    value: Column | None = None,
    weight: Column | None = None,
    weight_kind: WeightKind = "sampling",
    pos_label: Any = None,
    lower_is_positive: Models | None = None,
    missing: Missing = "raise",
    memory_limit: str | int | None = None,
    executor: "Client | None" = None,
    scratch: str | Path | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Table:
    """Cut each ranking into bands, from the most positive scores on, and say what they catch.

    A band ends at the first score where its share or count is reached, so ties are never split.
    Bands are numbered from 1, and an empty band has no row.

    Args:
        bins: The number of bands of equal weight. The default is 10.
        top: Where the bands end instead, as counts or shares: `[500, "1%"]`.
        value: An amount, such as that of a payment. It adds `value_recall`, the share of the
            positives' total amount that is caught.

    Examples:
        >>> df = pl.DataFrame({"y": [1, 1, 0, 1], "p": [0.9, 0.6, 0.4, 0.2]})
        >>> plm.gains(df, "y", "p", bins=2).select("bin", "threshold", "positives").rows()
        [(1, 0.6, 2), (2, 0.2, 1)]
    """
    ends = BandEnds.asked(bins, top)
    job = Job(Options.among(locals()), extra={"value": value})
    columns: dict[str, pl.DataType] = {"bin": pl.Int64(), "threshold": pl.Float64()}
    columns |= {"n": pl.Int64(), "positives": pl.Int64(), **dict.fromkeys(_RATIOS, pl.Float64())}
    if value is not None:
        columns["value_recall"] = pl.Float64()
    work = partial(_bands, ends=ends, value_name=job.rules.value)
    plan = plan_points(work, job, len(columns) + len(CELLS), most_points=len(ends))
    return table_by_segment(job, columns, plan)


@dataclass(frozen=True)
class BandEnds:
    """Where the bands end: at some ascending `counts` and `shares` of a group's weight."""

    counts: Floats
    shares: Floats

    @classmethod
    def asked(cls, bins: int | None, top: float | str | Iterable[float | str] | None) -> Self:
        """Check the keywords `bins` and `top`."""
        if top is None:
            bins = 10 if bins is None else bins
            check_count("bins", bins, 1, MOST_BANDS)
            return cls(counts=np.empty(0), shares=np.arange(1, bins + 1) / bins)
        if bins is not None:
            raise InputError("`bins` and `top` both choose the bands. Give one.")
        sizes = top if isinstance(top, Iterable) and not isinstance(top, str) else [top]
        texts = [str(size) for size in islice(sizes, MOST_BANDS + 1)]
        if not 1 <= len(texts) <= MOST_BANDS:
            raise InputError(f"`top` is empty or too long. Give 1 to {MOST_BANDS:,} sizes.")
        counts = [_size(text) for text in texts if not text.endswith("%")]
        shares = [_size(text) / 100 for text in texts if text.endswith("%")]
        return cls(np.unique(counts), np.unique(shares))

    def __len__(self) -> int:
        return len(self.counts) + len(self.shares)

    def reached(self, selected: Floats, total: Floats) -> Ints:
        """How many ends the `selected` weight reaches. All of a group's weight reaches them all."""
        # Rounding in a sum of weights must not decide where a band ends.
        generous = selected * (1 + TOLERANCE)
        with np.errstate(invalid="ignore"):
            reached = np.searchsorted(self.shares, generous / total, side="right")
        reached += np.searchsorted(self.counts, generous, side="right")
        reached[selected >= total] = len(self)
        reached[selected == 0] = 0
        return reached

    def sections(self, places: Places, totals: Totals) -> Ints:
        """Number the sections of a curve, so that each starts at the end of a band."""
        total = totals["P"][places.group] + totals["N"][places.group]
        return self.reached(places.tp + places.fp, total)


def _size(text: str) -> float:
    """The number in a count such as `500`, or in a share such as `1%`."""
    try:
        size = float(text.removesuffix("%"))
    except ValueError:
        size = math.nan
    if not (0 < size <= 100 if text.endswith("%") else 1 <= size < math.inf):
        share = f"{100 * size:g}%" if 0 < size < 1 else "1%"
        raise InputError(
            f"`top` has the value {text!r}. Use a number of rows, or a share such as {share!r}."
        )
    return size


def _total_amounts(block: Block, value_name: str) -> Floats:
    """The total amount of each group's positives, of which a share must make sense."""
    caught = pl.col("caught")
    # Most rows add nothing, and leaving them out is cheaper than summing them.
    valued = block.map(lambda rows: rows["group", "caught"].filter(rows["label"]))
    sums = sum_rows(valued, {"total": caught, "wrong": (caught < 0) | ~caught.is_finite()})
    if sums["wrong"].any():
        raise InputError(
            f"The `value` column {value_name!r} has negative or infinite amounts for positives. "
            "Correct or drop those rows."
        )
    return sums["total"]


def _bands(block: Block, ends: BandEnds, value_name: str | None) -> Iterator[pl.DataFrame]:
    """The bands of each group, from the points of its curve at which they end."""
    # Sampling weights do not count in `n` and `positives`.
    counts_rows = bool(block.weights) and not block.weighting.frequency
    summed: dict[str, pl.Expr] = {}
    if counts_rows:
        summed |= {"rows": pl.lit(1.0), "positive_rows": pl.col("label").cast(pl.Float64)}
    if value_name is not None:
        amount = weighted(pl.col("value"), block.weights[:1])
        summed["caught"] = pl.when("label").then(amount).otherwise(0.0)
    block = block.map(lambda rows: rows.with_columns(**summed))
    amounts = None if value_name is None else _total_amounts(block, value_name)
    points = pl.concat(first_of_sections(block, ends.sections, summed=list(summed)))

    tp, fp, fn, tn = pl.col("tp"), pl.col("fp"), pl.col("fn"), pl.col("tn")
    selected, total = tp + fp, (tp + fp) + (fn + tn)
    weights = points.select(selected=selected.cast(pl.Float64), total=total.cast(pl.Float64))
    reached = ends.reached(weights["selected"].to_numpy(), weights["total"].to_numpy())
    rows, positives = (pl.col("rows"), pl.col("positive_rows")) if counts_rows else (selected, tp)
    prevalence, base_rate = tp.diff() / selected.diff(), (tp + fn) / total
    ratios = {
        "prevalence": prevalence,
        "lift": prevalence / base_rate,
        "selection_rate": selected / total,
        "cumulative_lift": pl.col("precision") / base_rate,
    }
    if amounts is not None:
        total_amount = pl.Series(amounts).gather(points["group"])
        ratios["value_recall"] = (pl.col("caught") / total_amount).clip(0, 1)
    # A band is the difference of two points. Only an origin's spans groups, and it is left out.
    yield points.with_columns(
        bin=pl.lit(pl.Series(reached)).shift(1) + 1,
        n=rows.round().diff(),
        positives=positives.round().diff(),
        **{name: ratio.fill_nan(None) for name, ratio in ratios.items()},
    ).filter(selected > 0)
