"""A command for each verb."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import plmetrics
from plmetrics.cli import deliveries, parsing
from plmetrics.cli.deliveries import Verb
from plmetrics.cli.options import OF_EVERY_COMMAND, OPTIONS, REPEATED, Option
from plmetrics.cli.running import Run


@dataclass(frozen=True)
class Command:
    """A verb on the command line."""

    name: str
    summary: str
    example: str
    deliver: Callable[[Run, Verb], None] = deliveries.deliver_table
    # Options that only this command has, or that mean something else here.
    special: Sequence[Option] = ()
    needs_label: bool = True

    @property
    def verb(self) -> Verb:
        """The function, which is imported only for the command that is run."""
        verb: Verb = getattr(plmetrics, self.name.replace("-", "_"))
        return verb

    @cached_property
    def keywords(self) -> Mapping[str, inspect.Parameter]:
        """The parameters of the verb."""
        return inspect.signature(self.verb).parameters

    def requires(self, option: Option) -> bool:
        """Whether an option must be given."""
        if option.keyword == "label":
            return self.needs_label
        keyword = self.keywords.get(option.keyword)
        return option.keyword == "scores" or (
            keyword is not None and keyword.default is inspect.Parameter.empty
        )

    def options(self) -> list[Option]:
        """The options for the verb's keywords, and those that the command acts on itself."""
        keywords = {*self.keywords, *OF_EVERY_COMMAND}
        keywords -= {option.keyword for option in self.special}
        return [*(option for option in OPTIONS if option.keyword in keywords), *self.special]


COMMANDS = [
    Command(
        "evaluate",
        "Compute metrics for each segment and model.",
        "--by region --require 'roc_auc >= 0.8'",
    ),
    Command(
        "curves",
        "List the points of the ROC and precision-recall curves.",
        "--max-points 200 --out curves.parquet",
        special=[
            Option(
                "metrics",
                "--metric",
                "NAME",
                "A threshold metric to add. Repeatable.",
                REPEATED,
                parsing.metrics,
            )
        ],
    ),
    Command(
        "operating-point",
        "Find the best threshold for an objective.",
        "--maximize recall --where 'precision >= 0.9'",
    ),
    Command(
        "gains",
        "Show what the top of each ranking catches: the decile table.",
        "--top 500 --top 1% --value amount",
        special=[
            Option("bins", "--bins", "COUNT", "The number of equal bands; by default 10.", int),
            Option("top", "--top", "SIZE", "Or a band's end: 500 or 1%. Repeatable.", REPEATED),
        ],
    ),
    Command(
        "calibration",
        "Compare mean scores with observed rates, in bins of score.",
        "--bins 20 --strategy quantile",
    ),
    Command(
        "compare",
        "Test each model against a baseline, or against itself on other rows.",
        """--score new --require "verdict <> 'worse'\"""",
    ),
    Command(
        "monitor",
        "Follow metrics over time, and find when a model got worse.",
        "--time day --every 1w --require 'changed_at IS NULL'",
        special=[
            Option(
                "reference",
                "--reference",
                "SQL",
                "The reference rows; by default the first quarter of the periods.",
                REPEATED,
                parsing.condition,
            )
        ],
        needs_label=False,
    ),
    Command(
        "weak-slices",
        "Search for the conditions under which a model is weak.",
        "--feature region --feature age",
        deliveries.deliver_findings,
    ),
    Command(
        "fairness",
        "Audit sensitive groups against a reference group, and show the gaps between them.",
        "--sensitive sex --sensitive sex,race --threshold 0.3 --favorable unselected",
        deliveries.deliver_audit,
        special=[
            Option(
                "min_size", "--min-size", "ROWS", "Leave smaller groups out of the gaps (30).", int
            ),
            Option(
                "gaps_out", "--gaps-out", "PATH", "Write the gaps here, as --out does the table."
            ),
        ],
        needs_label=False,
    ),
    Command(
        "report",
        "Write one HTML page with the findings, charts and tables. Gates apply to its metrics.",
        "--score logit --by region --threshold 0.3 --out report.html",
        deliveries.deliver_page,
        special=[
            Option(
                "reference",
                "--reference",
                "TEXT",
                "With --sensitive, the reference group as KEY=VALUE. Otherwise SQL that picks the "
                "reference rows of --time.",
                REPEATED,
                parsing.group_or_rows,
            )
        ],
    ),
]
