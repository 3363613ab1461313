"""What the user asks of intervals, and the memory that it takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from statistics import NormalDist
from typing import Literal, NamedTuple, Self, get_args

from plmetrics.errors import InputError, check_choice, check_count
from plmetrics.execution.arrays import Floats
from plmetrics.metrics.definition import Metric, Ratio, RowTerm, Term, terms_of

Method = Literal["auto", "wald", "bootstrap"]
SUFFIXES = ("_se", "_lower", "_upper")
MOST_RESAMPLES = 100_000
# The most resampled values that one segment may need: its resamples times its metrics.
MOST_REPLICATES = 5_000_000
# How many resampled values a task holds at a time, unless one segment needs more.
HELD_VALUES = 1 << 20

# The working memory of a row, in bytes: for any interval; for the sums of a cluster, which may
# have only that row; for each influence value, and its sum; and for a unit of the bootstrap.
_ROW_BYTES, _CLUSTER_BYTES, _INFLUENCE_BYTES, _UNIT_BYTES = 80, 100, 32, 80


class Interval(NamedTuple):
    """A standard error and the bounds of an interval, for each group."""

    se: Floats
    lower: Floats
    upper: Floats


def has_formula(metric: Metric) -> bool:
    """Whether a metric's variance can be had without resampling."""
    uncertainty = metric.formula.uncertainty
    if isinstance(uncertainty, Ratio):
        return has_formula(uncertainty.numerator) and has_formula(uncertainty.denominator)
    return uncertainty is not None


@dataclass(frozen=True)
class Confidence:
    """The keywords `ci`, `ci_method`, `resamples` and `seed`."""

    level: float
    method: Method
    resamples: int
    seed: int
    clustered: bool = False  # Whether the rows have a `cluster` column.
    identified: bool = False  # Whether a column `identity` says which rows are the same.

    @classmethod
    def asked(
        cls, ci: float | None, method: Method, resamples: int, seed: int, cluster: object = None
    ) -> Self | None:
        """Check the keywords. With no level there are no intervals."""
        check_choice("ci_method", method, get_args(Method))
        check_count("resamples", resamples, 2, MOST_RESAMPLES)
        check_count("seed", seed, 0)
        if ci is None:
            return None
        if not isinstance(ci, Real) or not 0 < float(ci) < 1:
            raise InputError(f"`ci` is {ci!r}. Use a level between 0 and 1, such as 0.95.")
        return cls(float(ci), method, int(resamples), int(seed), cluster is not None)

    @property
    def z(self) -> float:
        """The normal quantile of a two-sided interval."""
        return -NormalDist().inv_cdf((1 - self.level) / 2)

    def resamples_metric(self, metric: Metric) -> bool:
        """Whether a metric's interval comes from the bootstrap. A fit is never resampled."""
        return not metric.is_fitted if self.method == "bootstrap" else not has_formula(metric)

    def resampled(self, metrics: Sequence[Metric]) -> list[Metric]:
        """The metrics whose intervals come from the bootstrap."""
        return [metric for metric in metrics if self.resamples_metric(metric)]

    def by_formula(self, metrics: Sequence[Metric]) -> list[Metric]:
        """The metrics whose intervals come from a formula."""
        return [metric for metric in metrics if not self.resamples_metric(metric)]

    def check_replicates(self, count: int, what: str) -> None:
        """Refuse to resample so many things, such as metrics, for each segment."""
        if count * self.resamples > MOST_REPLICATES:
            raise InputError(
                f"{count:,} {what} with {self.resamples:,} `resamples` are more than the limit of "
                f"{MOST_REPLICATES:,} resampled values for a segment. Ask for fewer {what}, or "
                f"for at most {max(MOST_REPLICATES // count, 2):,} `resamples`."
            )

    def ranks_rows(self, metrics: Sequence[Metric]) -> bool:
        """Whether the intervals rank the rows themselves, where most read only the count table."""
        return self.clustered and any(metric.kind == "ranking" for metric in metrics)

    def row_bytes(self, metrics: Sequence[Metric]) -> int:
        """What the intervals add to the working memory of a row."""
        if not self.clustered:
            return _ROW_BYTES
        influence = _INFLUENCE_BYTES * len(self.by_formula(metrics))
        units = _UNIT_BYTES if self.resampled(metrics) else 0
        return _ROW_BYTES + _CLUSTER_BYTES + influence + units

    def max_groups(self, metrics: Sequence[Metric]) -> int:
        """How many groups' resamples fit in a task."""
        resampled = self.resampled(metrics)
        if not resampled:
            return 1 << 31
        self.check_replicates(len(resampled), "resampled metrics")
        columns = len(resampled) + len(terms_of(resampled, Term)) + 2  # With `P` and `N`.
        # Bins are summed for a batch of resamples at a time, which may be a single one.
        bins = max((term.bins or 0 for term in terms_of(resampled, RowTerm)), default=0)
        return max(HELD_VALUES // max(self.resamples * columns, bins), 1)
