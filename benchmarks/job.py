"""What a timed job is, and short ways to describe one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from benchmarks import tools
from benchmarks.data import Data
from benchmarks.tools import AREAS
from plmetrics.metrics import DEFINITIONS

SAMPLE = str(Path(__file__).parent.parent / "data" / "sample.parquet")


@dataclass(frozen=True)
class Job:
    """Our run against others. A `cost` target limits our time as a multiple of the other's."""

    name: str
    data: Data
    ours: Callable
    others: Mapping[str, Callable]
    target: float | None = 2
    cost: bool = False
    from_files: bool = False
    tolerance: float = 1e-7
    other_data: Data | None = None
    # The callables set something up, untimed, and return the work.
    prepares: bool = False
    other_environment: Mapping[str, str] = field(default_factory=dict)


def of_kind(kind):
    return [
        name if definition.parameter is None else f"{name}:{definition.parameter.example}"
        for name, definition in DEFINITIONS.items()
        if definition.kind == kind
    ]


def peers(metrics=AREAS, first=None):
    """The peers, the fastest in earlier runs first, since slower ones are stopped early."""
    found = {
        "polars-ds": tools.polars_ds,
        "DuckDB": tools.duckdb_sql,
        "polarbearings": tools.polarbearings,
        "rapidstats": tools.rapidstats,
        "scors": tools.scors,
        "scikit-learn": tools.scikit_learn,
    }
    return {
        name: partial(found[name], metrics=metrics)
        for name in dict.fromkeys([first or "scors", *found])
    }


def task(name, data, function, others, target=2, **options):
    others = {tool: partial(function, tool=tool) for tool in others}
    return Job(name, data, partial(function, tool="plmetrics"), others, target, **options)


def verb(name, data, target=2, first=None):
    return Job(f"evaluate: {name}", data, tools.evaluate, peers(first=first), target)


def expression(name, data, metrics, target=2, first=None):
    return Job(
        name, data, partial(tools.expression, metrics=metrics), peers(metrics, first), target
    )


def cost(name, data, ours, others, target, **options):
    return Job(name, data, ours, others, target, cost=True, **options)
