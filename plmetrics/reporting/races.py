"""Which model leads on each metric, and how each of the others fares against it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from plmetrics.metrics import Metric
from plmetrics.reporting.request import Request
from plmetrics.reporting.roster import Roster
from plmetrics.reporting.thresholds import Thresholds
from plmetrics.tables.compare import compare
from plmetrics.tables.layout import as_exprs

# A smaller lead than this is rounding.
_TOLERANCE = 1e-12


class Rival(NamedTuple):
    """A model beside a leader. Both values are of the rows that the two share, if those are known.

    `gain` is how far the rival is ahead, and is `None` if the two cannot be compared.
    """

    model: int
    value: float | None
    leader_value: float | None
    gain: float | None
    p_value: float | None = None
    is_beaten: bool = False


class Race(NamedTuple):
    """The models on one metric in one sample. The closest rival is first."""

    sample: int
    metric: Metric
    leader: int
    value: float
    rivals: list[Rival]

    @property
    def close(self) -> list[int]:
        """The rivals that are not significantly behind."""
        return [rival.model for rival in self.rivals if not rival.is_beaten]


@dataclass(frozen=True)
class Contest:
    """All races. `tests` has the rows of `compare`, numbered by the roster, if any were made."""

    races: list[Race]
    tests: pl.DataFrame | None
    # Whether every model has a score on the same rows, as far as is known.
    same_rows: bool

    def order(self, models: int) -> list[int]:
        """The models, the most successful first."""
        wins, leads, places = ([0] * models for _ in range(3))
        for race in self.races:
            wins[race.leader] += not race.close
            leads[race.leader] += 1
            finishers = [race.leader, *(rival.model for rival in race.rivals)]
            for model in range(models):
                places[model] += finishers.index(model) if model in finishers else models
        return sorted(range(models), key=lambda model: (-wins[model], -leads[model], places[model]))


def direction(metric: Metric) -> int:
    """1 if more of a metric is better, and -1 if less is."""
    return 1 if metric.definition.better == "higher" else -1


def run_contest(
    request: Request,
    roster: Roster,
    thresholds: Thresholds,
    overall: pl.DataFrame,
    baseline: int | None,
) -> Contest:
    """Race the models on each judged metric. `overall` has a row for each sample and model."""
    races = [
        race
        for (sample,), rows in overall.group_by("sample", maintain_order=True)
        for metric in request.judged
        if (race := _by_overall_values(sample, metric, rows)) is not None
    ]
    sizes_agree = overall.select(pl.struct("n", "positives").n_unique().over("sample") == 1)
    same_rows = sizes_agree.to_series().all()
    can_pair = len(roster.models) > 1 and request.can_pair
    # Models that drop as many rows may still drop other ones, which only pairing them shows.
    may_differ = not same_rows or ("dropped" in overall.columns and overall["dropped"].sum() > 0)
    if not races or not can_pair or (request.confidence is None and not may_differ):
        return Contest(races, None, same_rows)

    tester = _Tester(request, roster, thresholds)
    if baseline is not None:
        tester.test((baseline, race.metric) for race in races)
    # A model can lead only because it skips the hard rows. So one that is ahead of the leader on
    # the rows that they share takes its place. With three or more models that can go in a circle.
    for _ in roster.models:
        tester.test((race.leader, race.metric) for race in races)
        tested = [tester.on_shared_rows(race) for race in races]
        races = [_with_next_leader(race) for race in tested]
        if races == tested:
            break
    tests = tester.tests()
    if request.missing == "drop":
        sizes = tests.join(overall.select("sample", "model", scored="n"), ["sample", "model"])
        same_rows = same_rows and (sizes["n"] == sizes["scored"]).all()
    return Contest(tested, tests if request.confidence is not None else None, same_rows)


def _by_overall_values(sample: int, metric: Metric, rows: pl.DataFrame) -> Race | None:
    values = rows["model", metric.name].drop_nulls()
    ranked = values.sort(metric.name, descending=direction(metric) > 0, maintain_order=True).rows()
    if not ranked:
        return None
    leader, best = ranked[0]
    rivals = [
        Rival(model, value, best, direction(metric) * (value - best)) for model, value in ranked[1:]
    ]
    return Race(sample, metric, leader, best, rivals)


def _with_next_leader(race: Race) -> Race:
    """Put the closest rival in the lead, if it is ahead. The figures await the next tests."""
    if not race.rivals or (race.rivals[0].gain or 0) <= _TOLERANCE:
        return race
    challenger, *others = race.rivals
    return race._replace(
        leader=challenger.model, rivals=[challenger._replace(model=race.leader), *others]
    )


class _Tester:
    """Runs `compare` against one model after another, and never twice for the same metric."""

    def __init__(self, request: Request, roster: Roster, thresholds: Thresholds) -> None:
        self._request, self._roster, self._thresholds = request, roster, thresholds
        self._tests: dict[tuple[int, str], pl.DataFrame] = {}

    def test(self, wanted: Iterable[tuple[int, Metric]]) -> None:
        """Test all other models against each of some models, on a metric."""
        metrics_by_model: dict[int, dict[str, None]] = defaultdict(dict)
        for model, metric in wanted:
            if (model, metric.name) not in self._tests:
                metrics_by_model[model][metric.name] = None
        for model, names in metrics_by_model.items():
            table = self._request.run(
                compare,
                baseline=self._roster.models[model],
                metrics=list(names),
                threshold=self._thresholds.by_model,
                id=self._pairing_key(),
                **self._request.intervals(required=True),
            )
            rows = self._roster.results(table).rows.with_columns(baseline=model)
            self._tests |= {(model, name): rows.filter(metric=name) for name in names}

    def _pairing_key(self) -> Any:
        """An id need only be unique within its segment, so the segment's keys join it."""
        request = self._request
        if request.id is None or not request.segment_keys:
            return request.id
        parts = [*as_exprs("id", request.id), *request.segment_keys.values()]
        return pl.struct(part.alias(str(index)) for index, part in enumerate(parts))

    def on_shared_rows(self, race: Race) -> Race:
        """A race with the figures of the tests against its leader."""
        tests = self._tests[race.leader, race.metric.name].filter(
            pl.col("model").is_in([rival.model for rival in race.rivals]), sample=race.sample
        )
        rivals = tests.select(
            *("model", "value", "baseline_value"),
            gain=pl.col("difference") * direction(race.metric),
            p_value="p_adjusted",
            is_beaten=pl.col("verdict").eq_missing("worse") & (self._request.ci is not None),
        ).sort("gain", descending=True, nulls_last=True, maintain_order=True)
        return race._replace(rivals=[Rival(*row) for row in rivals.iter_rows()])

    def tests(self) -> pl.DataFrame:
        """All tests so far."""
        return pl.concat(self._tests.values())
