"""A command for each verb. A parameter has the name of the keyword that it becomes."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Annotated, Any, Literal

import polars as pl
import typer

import plmetrics
from plmetrics.cli import options as o
from plmetrics.cli import parsing
from plmetrics.cli.options import Shared, own
from plmetrics.cli.running import Run
from plmetrics.errors import InputError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

_PARSERS: dict[str, Callable[[Any], Any]] = {
    "slices": parsing.groupings,
    "sensitive": parsing.groupings,
    "threshold": parsing.threshold,
    "thresholds": lambda texts: [parsing.number(text) for text in texts],
    "reference": lambda texts: parsing.pairs("--reference", texts),
    "maximize": lambda text: parsing.objective("--maximize", text),
    "minimize": lambda text: parsing.objective("--minimize", text),
    "where": lambda texts: pl.all_horizontal(parsing.sql("--where", text) for text in texts),
    "adjust": lambda text: None if text == "none" else text,
}


def _command(example: str, **options: Any) -> Callable[[Callable[..., None]], None]:
    """Register a function of a `Run` and keywords, with the shared options and its own.

    An option is its type, or its type and default. One that is left out is not passed on.
    """
    shared = inspect.signature(Shared).parameters
    parameters = list(shared.values())
    for name, option in options.items():
        kind, default = option if isinstance(option, tuple) else (option, None)
        parameters.append(shared["by"].replace(name=name, annotation=kind, default=default))

    def register(function: Callable[..., None]) -> None:
        @wraps(function, assigned=("__name__", "__doc__"))
        def command(**given: Any) -> None:
            with Run(Shared(**{own.name: given.pop(own.name) for own in fields(Shared)})) as run:
                named = {name: value for name, value in given.items() if value not in (None, [])}
                function(run, **{n: _PARSERS.get(n, lambda x: x)(v) for n, v in named.items()})

        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {own.name: own.annotation for own in parameters}
        name = function.__name__.replace("_", "-")
        epilog = f"Example: plmetrics {name} scores/ --label y --score xgb {example}"
        app.command(name, epilog=epilog, no_args_is_help=True)(command)

    return register


def _intervals(level: float | None = None) -> dict[str, Any]:
    return {
        "ci": (o.Level, level),
        "ci_method": (o.Method, "auto"),
        "resamples": (o.Resamples, 1000),
        "seed": (o.Seed, 0),
    }


_MEASURING = {"metrics": o.Metrics, "threshold": o.Thresholds}
_COMPARING = {"baseline": o.Baseline, "id": o.Id}
_AUDITING = {"reference": o.Reference, "favorable": o.Favorable}


def _show_version(asked: bool) -> None:
    if asked:
        print(f"plmetrics {plmetrics.__version__}")
        raise typer.Exit


@app.callback(epilog="Example: plmetrics evaluate scores/ --label y --score xgb --by region")
def _plmetrics(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Evaluate binary classifiers exactly, by model and segment.

    Exit codes: 0 done, 1 a --require gate failed, 2 bad input or usage, 3 any other failure.
    """


@_command("--by region --require 'roc_auc >= 0.8'", slices=o.Slices, **_MEASURING, **_intervals())
def evaluate(run: Run, **keywords: Any) -> None:
    """Compute metrics for each segment and model."""
    run.deliver(run.call(plmetrics.evaluate, keywords))


@_command(
    "--max-points 200 --out curves.parquet",
    slices=o.Slices,
    thresholds=Annotated[o.Texts, own("NUMBER", "Use only these. Repeatable.", "--threshold")],
    max_points=Annotated[int | None, own("COUNT", "Thin each curve to at most so many points.")],
)
def curves(run: Run, **keywords: Any) -> None:
    """List the points of the ROC and precision-recall curves."""
    run.deliver(run.call(plmetrics.curves, keywords))


@_command(
    "--maximize recall --where 'precision >= 0.9'",
    slices=o.Slices,
    maximize=Annotated[str | None, own("SQL", "A threshold metric, or SQL on the curve.")],
    minimize=Annotated[str | None, own("SQL", "The same, such as 'fp + 50 * fn'.")],
    where=Annotated[o.Texts, own("SQL", "A condition that the point must meet.")],
)
def operating_point(run: Run, **keywords: Any) -> None:
    """Find the best threshold for an objective."""
    run.deliver(run.call(plmetrics.operating_point, keywords))


@_command(
    "--bins 20 --strategy quantile",
    slices=o.Slices,
    bins=(Annotated[int, own("COUNT", "The number of bins.")], 10),
    strategy=(Annotated[Literal["uniform", "quantile"], own(None, "How to bin.")], "uniform"),
    **_intervals(0.95),
)
def calibration(run: Run, **keywords: Any) -> None:
    """Compare mean scores with observed rates, in bins of score."""
    run.deliver(run.call(plmetrics.calibration, keywords))


@_command(
    """--score new --require "verdict <> 'worse'\"""",
    slices=o.Slices,
    **_MEASURING,
    **_COMPARING,
    adjust=(Annotated[Literal["holm", "none"], own(None, "For multiple tests.")], "holm"),
    **_intervals(0.95),
)
def compare(run: Run, **keywords: Any) -> None:
    """Test each model against a baseline."""
    run.deliver(run.call(plmetrics.compare, keywords))


@_command(
    "--sensitive sex --sensitive sex,race --threshold 0.3 --favorable unselected",
    sensitive=(Annotated[list[str], o.SENSITIVE], inspect.Parameter.empty),
    **_MEASURING,
    **_AUDITING,
    min_size=(Annotated[int, own("ROWS", "Smaller groups stay out of the gaps.")], 30),
    gaps_out=Annotated[str | None, own("PATH", "Write the gaps here, as --out does the table.")],
    **_intervals(),
)
def fairness(run: Run, min_size: int, gaps_out: str | None = None, **keywords: Any) -> None:
    """Audit sensitive groups against a reference group, and show the gaps between them."""
    run.check_outputs(gaps_out)
    table = run.call(plmetrics.fairness, keywords).collect()
    gated = {"selection_rate", "recall", "fpr", "precision", "roc_auc"} & {*table.columns}
    gaps = plmetrics.fairness_gaps(table, min_size) if gated or gaps_out else None
    run.deliver(table, *([] if gaps is None else [("Gaps", gaps, gaps_out)]))


@_command(
    "--score logit --by region --threshold 0.3 --out report.html",
    slices=o.Slices,
    **_MEASURING,
    **_COMPARING,
    sensitive=Annotated[o.Texts, o.SENSITIVE],
    **_AUDITING,
    title=Annotated[str | None, own("TEXT", "The page's heading.")],
    **_intervals(0.95),
)
def report(run: Run, **keywords: Any) -> None:
    """Write one HTML page with the findings, charts and tables. Gates apply to its metrics."""
    if not (run.shared.out or "").lower().endswith((".html", ".htm")):
        raise InputError("`report` writes a web page. Name it, as in --out report.html.")
    run.judge(run.call(plmetrics.report, {"path": run.shared.out, **keywords}))
