"""The options that several commands have."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from typer import Argument, Option


def _option(panel: str | None, metavar: str | None, text: str, *names: str) -> Any:
    return Option(*names, help=text, metavar=metavar, rich_help_panel=panel)


def _rows(metavar: str | None, text: str, *names: str) -> Any:
    return _option("Rows", metavar, text, *names)


def _intervals(metavar: str | None, text: str) -> Any:
    return _option("Intervals", metavar, text)


def _resources(metavar: str, text: str) -> Any:
    return _option("Resources", metavar, text)


def own(metavar: str | None, text: str, *names: str) -> Any:
    """Describe an option that belongs to a command's own job."""
    return _option(None, metavar, text, *names)


Texts = list[str] | None


@dataclass(frozen=True, kw_only=True)
class Shared:
    """The options of every command."""

    paths: Annotated[
        list[str], Argument(metavar="PATH", help="Files, folders, globs or URLs of the rows.")
    ]
    label: Annotated[str, _rows("COLUMN", "The label: Boolean or 0/1, or see --pos-label.")]
    score: Annotated[list[str], _rows("COLUMN", "A model's scores. Repeat for more models.")]
    by: Annotated[Texts, _rows("COLUMN", "A segment key. Repeatable.")] = None
    filter: Annotated[Texts, _rows("SQL", "Keep only the input rows that meet this.")] = None
    pos_label: Annotated[str | None, _rows("VALUE", "The label of a positive.")] = None
    missing: Annotated[Literal["raise", "drop"], _rows(None, "For null and NaN.")] = "raise"
    weight: Annotated[str | None, _rows("COLUMN", "Row weights.")] = None
    weight_kind: Annotated[
        Literal["sampling", "frequency"], _rows(None, "What weights mean for intervals.")
    ] = "sampling"
    out: Annotated[
        str | None,
        _option("Output", "PATH", "A .parquet, .csv or .json file (report: .html); - prints JSON."),
    ] = None
    require: Annotated[
        Texts, _option("Output", "SQL", "Exit with 1 unless every result row meets this.")
    ] = None
    memory_limit: Annotated[str | None, _resources("SIZE", "Such as 1GB.")] = None
    scheduler: Annotated[str | None, _resources("ADDRESS", "A Dask scheduler to run on.")] = None
    scratch: Annotated[str | None, _resources("FOLDER", "For data beyond memory.")] = None
    storage_option: Annotated[
        Texts, _resources("NAME=VALUE", "An object store's option, as in Polars. Repeatable.")
    ] = None


Slices = Annotated[
    Texts, _rows("KEYS", "A grouping within --by: sex, sex,race or overall. Repeatable.", "--slice")
]
Metrics = Annotated[Texts, own("NAME", "Such as roc_auc or f_beta:2. Repeatable.", "--metric")]
Thresholds = Annotated[
    Texts, own("NUMBER", "Select the rows that score this or more. MODEL=NUMBER gives one each.")
]
Level = Annotated[float | None, _intervals("LEVEL", "The level of the intervals, such as 0.95.")]
Method = Annotated[Literal["auto", "bootstrap"], _intervals(None, "auto prefers a formula.")]
Resamples = Annotated[int, _intervals("COUNT", "Bootstrap resamples.")]
Seed = Annotated[int, _intervals("NUMBER", "The bootstrap's seed.")]
Baseline = Annotated[str | None, own("MODEL", "The model to compare with; by default the first.")]
Id = Annotated[str | None, own("COLUMN", "In long format, what pairs the models' rows.")]
SENSITIVE = own("KEYS", "An attribute, or an intersection such as sex,race. Repeatable.")
Reference = Annotated[Texts, own("KEY=VALUE", "The reference group; by default the largest.")]
Favorable = Annotated[
    Literal["selected", "unselected"] | None, own(None, "The outcome that a person wants.")
]
