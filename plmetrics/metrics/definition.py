"""What a metric is, and the registry of their definitions.

A metric's `value` is an expression over one row per group. That row holds the group's total
weight of positives `P` and of negatives `N`, and the `terms` that the metric asks for, each
reduced over the group. Terms add up (or take a maximum) across any split of the data, which
is what lets one definition serve in memory, on disk and on a cluster. A fitted term is the one
exception: it takes several rounds of such sums.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple, TypeVar

import polars as pl

from plmetrics.errors import InputError, listing
from plmetrics.metrics.names import ALIASES, unknown_metric

Kind = Literal["ranking", "threshold", "probability", "label"]
Direction = Literal["higher", "lower", "neither"]
Define = TypeVar("Define", bound=Callable[..., "Formula"])

P, N = pl.col("P"), pl.col("N")


class Row(NamedTuple):
    """What a row term may read."""

    label: pl.Expr  # Boolean.
    probability: pl.Expr  # The score as the chance of a positive, in Float64.
    selected: pl.Expr  # Boolean.
    # The threshold as the chance of a positive, in Float64.
    cutoff: pl.Expr = pl.col("cutoff")


@dataclass(frozen=True, eq=False)
class Term:
    """A quantity that is reduced over each group."""

    name: str

    @property
    def total(self) -> pl.Expr:
        """The reduced term, for use in a metric's value."""
        return pl.col(self.name)


@dataclass(frozen=True, eq=False)
class StepTerm(Term):
    """The sum or maximum of an expression over the steps of the count table."""

    expr: pl.Expr
    reduce: Literal["sum", "max"] = "sum"


@dataclass(frozen=True, eq=False)
class RowTerm(Term):
    """The weighted sum of an expression over the rows, which needs no sort.

    With `bins`, the sum is taken in each score bin, and the sums' magnitudes are added.
    """

    of: Callable[[Row], pl.Expr]
    bins: int | None = None

    @cached_property
    def reads(self) -> frozenset[str]:
        """The fields of a `Row` that the term is made of."""
        return frozenset(self.of(Row(*map(pl.col, Row._fields))).meta.root_names())

    @property
    def is_condition(self) -> bool:
        """Whether the term is true or false for a row, so that its sum is a count."""
        return self.reads <= {"label", "selected"}


@dataclass(frozen=True, eq=False)
class FittedTerm(Term):
    """A coefficient of a logistic regression of the label on the logit of the probability.

    The `intercept` is fitted with the slope held at 1, and the `slope` with a free intercept.
    """

    coefficient: Literal["intercept", "slope"]


T = TypeVar("T", bound=Term)
CLASSES = (RowTerm("P", lambda row: row.label), RowTerm("N", lambda row: ~row.label))


@dataclass(frozen=True, eq=False)
class Rate:
    """Intervals for the share of `hits` among `hits` and `misses`, or for its `count`."""

    hits: tuple[RowTerm, ...]
    misses: tuple[RowTerm, ...]
    count: bool = False


@dataclass(frozen=True, eq=False)
class Mean:
    """Intervals for the mean of a term over the rows."""

    term: RowTerm


@dataclass(frozen=True, eq=False)
class Ratio:
    """Intervals for a ratio of two shares, from the intervals of those."""

    numerator: "Metric"
    denominator: "Metric"


@dataclass(frozen=True, eq=False)
class Fitted:
    """Intervals for a fitted coefficient, from each row's influence on the fit."""

    term: FittedTerm


@dataclass(frozen=True, eq=False)
class Influence:
    """Intervals from how a ranking metric's `value` moves with the weight of one row.

    `gap`, `neg` and `pos` give that influence value for the three kinds of row in a step of the
    count table. They may use the `suffix_sums`, each summed from their step to the end of the
    group. `prior` is the variance expected at a value (rescaled to [0, 1]) for given numbers of
    positives and negatives; it steadies the estimate where those are few.
    """

    gap: pl.Expr
    neg: pl.Expr
    pos: pl.Expr
    prior: Callable[[Any, Any, Any], Any]
    suffix_sums: tuple[StepTerm, ...] = ()


@dataclass(frozen=True, eq=False)
class Formula:
    """How to compute a metric. With no `uncertainty`, intervals come from the bootstrap."""

    value: pl.Expr
    terms: tuple[Term, ...]
    uncertainty: Rate | Mean | Ratio | Fitted | Influence | None = None
    # If the true value is 0: the value that samples exceed with a given chance, for given numbers
    # of positives and negatives.
    critical_value: Callable[[float, Any, Any], Any] | None = None
    # Whether more rows of the same kind give another value, as they do for the top 100 rows.
    depends_on_size: bool = False


@dataclass(frozen=True)
class Parameter:
    """A metric's parameter: `parse` reads it from text, or gives `None` if it is not `valid`.

    For a likely mistake, `parse` may raise an `InputError` that goes on from a subject.
    """

    name: str
    valid: str
    parse: Callable[[str], Any]
    example: str
    default: str | None = None

    def read(self, text: str, subject: str) -> Any:
        """The value that a text stands for, or `None`. `subject` starts any advice."""
        try:
            return self.parse(text)
        except InputError as advice:
            raise InputError(f"{subject} {advice}") from None
        except ValueError:
            return None


@dataclass(frozen=True)
class Definition:
    """A registered metric.

    A bound may be infinite, and an upper bound of `None` is the group's total weight. A metric
    with an `ideal` value is better the nearer it is to that, and so in neither direction.
    """

    name: str
    kind: Kind
    better: Direction
    bounds: tuple[float, float | None]
    parameter: Parameter | None
    formula: Callable[..., Formula] = field(repr=False)
    ideal: float | None = None


@dataclass(frozen=True, eq=False)
class Metric:
    """A definition with its parameter filled in, under the name it was asked for."""

    name: str
    definition: Definition
    formula: Formula

    @property
    def kind(self) -> Kind:
        """What the metric needs: a ranking, a threshold, probabilities or only the label."""
        return self.definition.kind

    @property
    def is_count(self) -> bool:
        """Whether the metric is a number of rows, and so an integer without weights."""
        return self.definition.bounds[1] is None

    @property
    def is_fitted(self) -> bool:
        """Whether the metric needs iteration, and so does not follow from one round of sums."""
        return any(isinstance(term, FittedTerm) for term in self.formula.terms)

    @cached_property
    def reads_threshold(self) -> bool:
        """Whether the metric reads the threshold's value, and not only which rows it selects."""
        return any("cutoff" in term.reads for term in terms_of([self], RowTerm))

    @cached_property
    def value(self) -> pl.Expr:
        """The value: null where it is undefined, and never rounded out of its range."""
        return self.formula.value.fill_nan(None).clip(*self.definition.bounds).alias(self.name)

    @cached_property
    def reads(self) -> frozenset[str]:
        """The names of the sums that the value is made of."""
        return frozenset(self.formula.value.meta.root_names())

    def dtype(self, *, weighted: bool) -> pl.DataType:
        """The dtype in which users get the value."""
        return pl.Int64() if self.is_count and not weighted else pl.Float64()

    def named(self, name: str) -> "Metric":
        """The same metric under another name."""
        return replace(self, name=name)


DEFINITIONS: dict[str, Definition] = {}


def metric(
    kind: Kind,
    better: Direction = "higher",
    bounds: tuple[float, float | None] = (0, 1),
    parameter: Parameter | None = None,
    ideal: float | None = None,
) -> Callable[[Define], Define]:
    """Register a function that returns a metric's formula, under the function's name."""

    def register(formula: Define) -> Define:
        name = formula.__name__
        DEFINITIONS[name] = Definition(name, kind, better, bounds, parameter, formula, ideal)
        return formula

    return register


def unlisted(name: str, kind: Kind, formula: Formula) -> Metric:
    """Make a metric in [0, 1] that tables show, but that is not asked for by name."""
    return Metric(name, Definition(name, kind, "neither", (0, 1), None, lambda: formula), formula)


def ratio_of(kind: Kind, **shares: Formula) -> Ratio:
    """Describe the uncertainty of a ratio: name its numerator, and then its denominator."""
    return Ratio(*(unlisted(f"share:{name}", kind, share) for name, share in shares.items()))


def number(name: str, valid: str, accept: Callable[[float], bool], example: str) -> Parameter:
    """Describe a parameter that is a number."""
    return Parameter(name, valid, lambda text: x if accept(x := float(text)) else None, example)


def find_definition(asked: str) -> Definition | None:
    """The definition behind a name or an alias, with or without its parameter."""
    name = asked.partition(":")[0]
    return DEFINITIONS.get(ALIASES.get(name, name))


@lru_cache(maxsize=1024)
def parse_metric(asked: str, extra: tuple[str, ...] = ()) -> Metric:
    """Look up a name such as `"roc_auc"` or `"f_beta:2"`. `extra` names are only suggested."""
    name, colon, text = asked.partition(":")
    definition = find_definition(name)
    if definition is None:
        raise unknown_metric(name, [*DEFINITIONS, *extra])
    parameter = definition.parameter
    if parameter is None:
        if colon:
            raise InputError(f"The metric {asked!r} takes no parameter. Ask for {name!r}.")
        return Metric(asked, definition, definition.formula())
    argument = parameter.read(text if colon else parameter.default or "", f"The metric {asked!r}")
    if argument is None:
        raise InputError(
            f"The metric {asked!r} needs its {parameter.name} after a colon, {parameter.valid}: "
            f"for example '{name}:{parameter.example}'."
        )
    return Metric(asked, definition, definition.formula(argument))


def metric_names(asked: str | Iterable[str]) -> list[str]:
    """List the distinct names in a `metrics` argument."""
    names = list(asked) if isinstance(asked, Iterable) and not isinstance(asked, str) else [asked]
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(f"`metrics` is [{listing(names)}]. Give names, such as ['roc_auc'].")
    return list(dict.fromkeys(names))


def parse_metrics(asked: str | Iterable[str]) -> list[Metric]:
    """Look up the metrics in a `metrics` argument."""
    return [parse_metric(name) for name in metric_names(asked)]


def default_metrics(threshold: object) -> list[str]:
    """The metrics of a summary that names none."""
    areas = ["roc_auc", "average_precision"]
    if threshold is None:
        return areas
    return [*areas, "tp", "fp", "fn", "tn", "accuracy", "precision", "recall", "f1"]


def terms_of(metrics: Iterable[Metric], kind: type[T]) -> list[T]:
    """The distinct terms of one kind that some metrics need."""
    terms = {term.name: term for metric in metrics for term in metric.formula.terms}
    return [term for term in terms.values() if isinstance(term, kind)]
