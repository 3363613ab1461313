"""What the options of a command line come to: the data, and the keywords of the verb."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from plmetrics.cli import parsing
from plmetrics.cli.options import OF_EVERY_COMMAND, Option
from plmetrics.errors import InputError

# The parsers that may give expressions, which a report shows as they were typed.
_SHOWN_AS_TYPED = (
    parsing.column,
    parsing.columns,
    parsing.groupings,
    parsing.baseline,
    parsing.group_or_rows,
)


@dataclass(frozen=True)
class Call:
    """A command line, parsed."""

    data: Any
    inputs: list[str]  # Every path that is read.
    keywords: dict[str, Any]
    as_typed: dict[str, str]
    out: str | None
    require: Sequence[str]
    scheduler: str | None

    @classmethod
    def parse(cls, paths: list[str], given: Mapping[Option, Any]) -> Self:
        """Parse the options that were given."""
        # Imported here, so that the list of commands does not wait for the readers.
        from plmetrics.sources.source import Filtered, Joined, columns_among, input_paths

        _check_one_for_each_keyword(given)
        typed = {option.keyword: value for option, value in given.items()}
        if ("join" in typed) != ("on" in typed):
            raise InputError("--join and --on go together, as in --join labels.parquet --on id.")
        data: Any = paths
        for path in typed.get("join", ()):
            data = Joined(data, [path], typed["on"])

        storage = parsing.Context("--storage-option", lambda _: set())
        storage_options = parsing.pairs(typed.get("storage_options", ()), storage) or None
        in_data = partial(columns_among, data, storage_options=storage_options)
        values: dict[str, Any] = {"label": None}
        for option, value in given.items():
            context = parsing.Context(option.flag, in_data, typed.keys())
            values[option.keyword] = value if option.parse is None else option.parse(value, context)

        inputs = input_paths(data)
        if isinstance(values.get("threshold"), str | Path):
            inputs.append(str(values["threshold"]))
        return cls(
            data=Filtered(data, values["filter"]) if "filter" in values else data,
            inputs=inputs,
            keywords={
                keyword: value
                for keyword, value in values.items()
                if keyword not in (*OF_EVERY_COMMAND, "executor")
            },
            as_typed=_as_typed(given),
            out=typed.get("out"),
            require=typed.get("require", ()),
            scheduler=typed.get("executor"),
        )


def _check_one_for_each_keyword(given: Mapping[Option, Any]) -> None:
    flags: dict[str, str] = {}
    for option in given:
        if flags.setdefault(option.keyword, option.flag) != option.flag:
            raise InputError(f"{flags[option.keyword]} and {option.flag} do not combine. Give one.")


def _as_typed(given: Mapping[Option, Any]) -> dict[str, str]:
    """The text of the options that become expressions or wrap the data, by keyword."""
    from plmetrics.sources.storage import without_secrets

    typed = {option.keyword: value for option, value in given.items()}
    texts = {}
    for option, value in given.items():
        if option.parse in _SHOWN_AS_TYPED:
            separator = "; " if option.parse is parsing.groupings else ", "
            texts[option.keyword] = value if isinstance(value, str) else separator.join(value)
    if filters := typed.get("filter"):
        texts["filter"] = filters[0] if len(filters) == 1 else f"({') AND ('.join(filters)})"
    if "join" in typed:
        joined = ", ".join(map(without_secrets, typed["join"]))
        texts["join"] = f"{joined} on {', '.join(typed['on'])}"
    return texts
