"""Messages on standard error, which speak of options where the library speaks of keywords."""

import re
import sys

from plmetrics.cli.options import OPTIONS
from plmetrics.outputs.cells import printable
from plmetrics.outputs.terminal import print_to

# Where a keyword has several options, the first is the usual one.
_FLAGS = {option.keyword: option.flag for option in reversed(OPTIONS)} | {"min_size": "--min-size"}
# Values that have an option of their own, or another spelling.
_SPECIAL = {
    ("lower_is_positive", "True"): "--lower-is-positive MODEL",
    ("lower_is_positive", "False"): "--higher-is-positive",
    ("classes", "True"): "--classes",
    ("native", "True"): "--native",
    ("label", "None"): "no --label",
}
_KEYWORD = "|".join(_FLAGS)
_TEXT = r"""'[^']*'|"[^"]*\""""
_SCALAR = rf"{_TEXT}|-?\d+(?:\.\d+)?|True|False|None"
_PYTHON = re.compile(
    # An expression that has its SQL after it: `pl.col('a').alias('b'), or in SQL 'a AS b'`.
    r"(?P<expression>\bpl\.\w+\(.*?, or in SQL (?:with )?)"
    rf"|`?(?<![\w/-])(?P<assigned>{_KEYWORD})=(?P<value>{_SCALAR}|\[[^\]]*\])`?"
    rf"|`(?P<keyword>{_KEYWORD})`(?P<none> (?:is|to) None)?"
    # Quoted text is the user's, and is matched only to be passed over.
    rf"|(?<!\w)(?:{_TEXT})"
)


def tell(kind: str, message: str) -> None:
    """Print a message of some kind, such as `Error`, on one line."""
    # Polars adds paragraphs about its plan to an error that is raised inside a query.
    lines = in_options(message.split("\n\n")[0]).splitlines()
    print_to(sys.stderr, f"{kind}: {printable(' '.join(lines))}")


def in_options(message: str) -> str:
    """Rewrite the Python in a message, such as `missing="drop"`, as it is typed in a shell."""
    return _PYTHON.sub(_in_shell, message)


def _in_shell(match: re.Match[str]) -> str:
    if match["expression"]:
        return ""
    if match["keyword"]:
        return _FLAGS[match["keyword"]] + (match["none"] or "").lower()
    if not (keyword := match["assigned"]):
        return match[0]
    if (keyword, match["value"]) in _SPECIAL:
        return _SPECIAL[keyword, match["value"]]
    values = [_argument(value) for value in re.findall(_SCALAR, match["value"])]
    return " ".join(f"{_FLAGS[keyword]} {value}" for value in values) or _FLAGS[keyword]


def _argument(value: str) -> str:
    if value == "None":
        return "none"
    return value[1:-1] if re.fullmatch(r"""['"][\w.:%-]+['"]""", value) else value
