"""The option of each keyword. A command has those whose keywords its verb has."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from plmetrics.cli import parsing

REPEATED = list[str]
# The choices are those of the `Literal` in the verb's signature.
CHOICE = object()


@dataclass(frozen=True)
class Option:
    """An option, and how its text becomes the value of a keyword."""

    keyword: str
    flag: str
    metavar: str | None
    help: str
    kind: Any = str
    parse: Callable[[Any, parsing.Context], Any] | None = None
    panel: str | None = None  # Where the help lists it.

    @property
    def name(self) -> str:
        """The flag as a Python name. Its underscore in front keeps `--class` a valid one."""
        return self.flag[1:].replace("-", "_")


def _panel(title: str, *options: Option) -> list[Option]:
    return [replace(option, panel=title) for option in options]


# fmt: off
_OF_THE_JOB = [
    Option("metrics", "--metric", "NAME", "Such as roc_auc or f_beta:2. Repeatable.",
           REPEATED, parsing.metrics),
    Option("threshold", "--threshold", "NUMBER",
           "Select the rows that reach this score. MODEL=NUMBER gives one for each model.",
           REPEATED, parsing.threshold),
    Option("threshold", "--threshold-file", "PATH",
           "A table of thresholds by key and model, as operating-point writes it.",
           parse=parsing.path),
    Option("thresholds", "--threshold", "NUMBER", "Use only these thresholds. Repeatable.",
           REPEATED, parsing.numbers),
    Option("max_points", "--max-points", "COUNT", "Thin each curve to so many points.", int),
    Option("maximize", "--maximize", "SQL", "A threshold metric, or SQL on the curve's columns.",
           parse=parsing.objective),
    Option("minimize", "--minimize", "SQL", "The same for a cost, such as 'fp + 50 * fn'.",
           parse=parsing.objective),
    Option("where", "--where", "SQL", "A condition that the point must meet.",
           REPEATED, parsing.condition),
    Option("bins", "--bins", "COUNT", "The number of bins.", int),
    Option("strategy", "--strategy", None, "Bins of equal width, or of equal weight.", CHOICE),
    Option("value", "--value", "COLUMN", "An amount. Adds the share of it that is caught.",
           parse=parsing.column),
    Option("average", "--average", None, "Average over the classes, or --average-over.", CHOICE),
    Option("average_over", "--average-over", "KEY", "The --by key to average over."),
    Option("across", "--across", "COLUMN", "Compare each model with itself across this key.",
           parse=parsing.column),
    Option("baseline", "--baseline", "NAME",
           "The model to compare with; by default the first. With --across, a value of that key, "
           "or SQL that picks the reference rows.",
           parse=parsing.baseline),
    Option("id", "--id", "COLUMN", "In long format, what pairs the models' rows.",
           parse=parsing.column),
    Option("margin", "--margin", "NUMBER", "The least difference that matters.", float),
    Option("adjust", "--adjust", None, "How to allow for multiple tests.",
           Literal["holm", "none"], parsing.text_or_none),
    Option("time", "--time", "COLUMN", "The time of each row.", parse=parsing.column),
    Option("every", "--every", "PERIOD",
           "The length of a period, such as 1w or 1mo. With none, each value of --time is one.",
           parse=parsing.text_or_none),
    Option("sensitive", "--sensitive", "KEYS",
           "An attribute, or an intersection such as sex,race. Repeatable.",
           REPEATED, parsing.groupings),
    Option("reference", "--reference", "KEY=VALUE",
           "The reference group; by default the largest. Repeatable.", REPEATED, parsing.pairs),
    Option("favorable", "--favorable", None, "The outcome that a person wants.", CHOICE),
    Option("features", "--feature", "COLUMN", "A column to search for weak slices. Repeatable.",
           REPEATED, parsing.columns),
    Option("metric", "--metric", "NAME", "The metric by which a slice is weak."),
    Option("depth", "--depth", "COUNT", "The most conditions in one slice.", int),
    Option("min_positives", "--min-positives", "COUNT", "Pass over slices with fewer.", int),
    Option("top", "--top", "COUNT", "The most slices to list for each model.", int),
    Option("title", "--title", "TEXT", "The page's heading."),
]

_OF_THE_ROWS = _panel(
    "Rows (a COLUMN may be SQL, such as 'CAST(ts AS DATE) AS day')",
    Option("label", "--label", "COLUMN", "The label: Boolean or 0/1, or see --pos-label.",
           parse=parsing.column),
    Option("scores", "--score", "COLUMN", "A model's scores. Repeat for more models.",
           REPEATED, parsing.columns),
    Option("by", "--by", "COLUMN", "A segment key. Repeatable.", REPEATED, parsing.columns),
    Option("slices", "--slice", "KEYS",
           "A grouping within --by: sex, sex,race or overall. Repeatable.",
           REPEATED, parsing.groupings),
    Option("filter", "--filter", "SQL", "Keep only the input rows that meet this.",
           REPEATED, parsing.condition),
    Option("join", "--join", "PATH", "Add the columns of another table, such as late labels.",
           REPEATED),
    Option("on", "--on", "NAME", "A key column of --join. Repeatable.", REPEATED),
    Option("pos_label", "--pos-label", "VALUE", "The label of a positive."),
    Option("lower_is_positive", "--lower-is-positive", "MODEL",
           "A model whose lower scores mean more positive, or '*' for all. Repeatable.",
           REPEATED, parsing.models),
    Option("lower_is_positive", "--higher-is-positive", None,
           "Confirm the usual direction, where --pos-label leaves it in doubt.",
           bool, parsing.negation),
    Option("classes", "--class", "NAME",
           "A class, in the order of the scores in each --score. Repeatable.", REPEATED),
    Option("classes", "--classes", None,
           "The classes are 0, 1, 2 and so on, or the fields of a struct.", bool),
    Option("missing", "--missing", None, "What to do with null and NaN.", CHOICE),
    Option("weight", "--weight", "COLUMN", "Row weights.", parse=parsing.column),
    Option("weight_kind", "--weight-kind", None, "What the weights stand for.", CHOICE),
)

_OF_THE_INTERVALS = _panel(
    "Intervals",
    Option("ci", "--ci", "LEVEL", "The level of the intervals, such as 0.95, or none.",
           parse=parsing.level),
    Option("ci_method", "--ci-method", None, "auto prefers a formula.", CHOICE),
    Option("cluster", "--cluster", "COLUMN", "Rows that share this key are not independent.",
           parse=parsing.column),
    Option("resamples", "--resamples", "COUNT", "Bootstrap resamples.", int),
    Option("seed", "--seed", "NUMBER", "The bootstrap's seed.", int),
)

_OF_THE_OUTPUT = _panel(
    "Output",
    Option("out", "--out", "PATH",
           "A .parquet, .csv, .json or .md file (report: .html). - prints JSON."),
    Option("require", "--require", "SQL", "Exit with 1 unless every result row meets this.",
           REPEATED),
)

_OF_THE_RESOURCES = _panel(
    "Resources",
    Option("memory_limit", "--memory-limit", "SIZE", "Such as 1GB."),
    Option("executor", "--scheduler", "ADDRESS", "A Dask scheduler to run on."),
    Option("scratch", "--scratch", "FOLDER", "For data beyond memory."),
    Option("storage_options", "--storage-option", "NAME=VALUE",
           "An object store's option, as in Polars. Repeatable.", REPEATED, parsing.pairs),
    Option("native", "--native", None, "Run as one Polars plan, with no Python callback.", bool),
)
# fmt: on

OPTIONS = [*_OF_THE_JOB, *_OF_THE_ROWS, *_OF_THE_INTERVALS, *_OF_THE_OUTPUT, *_OF_THE_RESOURCES]
# These are no keywords of a verb. The command acts on them itself.
OF_EVERY_COMMAND = ("filter", "join", "on", "out", "require")
