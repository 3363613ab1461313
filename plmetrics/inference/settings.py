"""What the user asks of intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from statistics import NormalDist
from typing import Literal, NamedTuple, Self

from plmetrics.errors import InputError, check_choice, check_count
from plmetrics.execution.arrays import Floats
from plmetrics.metrics.definition import Metric, RowTerm, terms_of

Method = Literal["auto", "bootstrap"]
SUFFIXES = ("_se", "_lower", "_upper")
MOST_RESAMPLES = 100_000
# How many resampled values of one term a task may hold.
_REPLICATES = 1 << 18


class Interval(NamedTuple):
    """A standard error and the bounds of an interval, for each group."""

    se: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class Confidence:
    """The keywords `ci`, `ci_method`, `resamples` and `seed`."""

    level: float
    method: Method
    resamples: int
    seed: int
    clustered: bool = False  # Whether the rows have a `cluster` column.

    @classmethod
    def asked(
        cls, ci: float | None, method: Method, resamples: int, seed: int, cluster: object = None
    ) -> Self | None:
        """Check the keywords. With no level there are no intervals."""
        check_choice("ci_method", method, ("auto", "bootstrap"))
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

    def resampled(self, metrics: Sequence[Metric]) -> list[Metric]:
        """The metrics whose intervals come from the bootstrap."""
        return [m for m in metrics if self.method == "bootstrap" or m.formula.uncertainty is None]

    def ranks_rows(self, metrics: Sequence[Metric]) -> bool:
        """Whether the intervals rank the rows themselves, where most read only the count table."""
        return False

    def row_bytes(self, metrics: Sequence[Metric]) -> int:
        """What the intervals add to the working memory of a row."""
        return 80

    def max_groups(self, metrics: Sequence[Metric]) -> int:
        """How many groups' resamples fit in a task."""
        resampled = self.resampled(metrics)
        if not resampled:
            return 1 << 31
        bins = max((term.bins or 1 for term in terms_of(resampled, RowTerm)), default=1)
        return max(_REPLICATES // (self.resamples * bins), 1)
