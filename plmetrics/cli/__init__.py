"""The command line."""

from plmetrics.cli.commands import app
from plmetrics.cli.process import run


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and exit with its code."""
    run(lambda: app(arguments, prog_name="plmetrics"))
