"""Building the Typer application, whose options follow from the signatures of the verbs."""

import inspect
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

import plmetrics
from plmetrics.cli.call import Call
from plmetrics.cli.commands import COMMANDS, Command
from plmetrics.cli.options import CHOICE, Option
from plmetrics.cli.running import Run

_EXAMPLE = "Example: plmetrics {} scores/ --label y --score xgb {}"
_Paths = Annotated[
    list[str], typer.Argument(metavar="PATH", help="Files, folders, globs or URLs of the rows.")
]


def run_command(arguments: Sequence[str]) -> None:
    """Run the command that the arguments name."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback(epilog=_EXAMPLE.format("evaluate", "--by region"))(_plmetrics)
    named = next((argument for argument in arguments if not argument.startswith("-")), None)
    for command in COMMANDS:
        epilog = _EXAMPLE.format(command.name, command.example)
        register = app.command(
            command.name, help=command.summary, epilog=epilog, no_args_is_help=True
        )
        # The others are only listed, which spares importing their verbs.
        register(_function_for(command, arguments) if command.name == named else lambda: None)
    app(arguments, prog_name="plmetrics")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"plmetrics {plmetrics.__version__}")
        raise typer.Exit


def _plmetrics(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Evaluate binary classifiers exactly, by model and segment.

    Exit codes: 0 done, 1 a --require gate failed, 2 bad input or usage, 3 any other failure.
    """


def _function_for(command: Command, arguments: Sequence[str]) -> Callable[..., None]:
    """A function whose signature tells Typer the options of a command."""
    # Every verb needs it, and it measures 30 ms sooner from here than deep in a verb's imports.
    import_module("numpy")
    options = _needed_options(command, arguments)

    def function(paths: list[str], **typed: Any) -> None:
        given = {
            option: value
            for option in options
            if (value := typed[option.name]) is not None and value is not False and value != []
        }
        with Run(Call.parse(paths, given)) as run:
            command.deliver(run, command.verb)

    paths = inspect.Parameter("paths", inspect.Parameter.KEYWORD_ONLY, annotation=_Paths)
    parameters = [paths, *(_parameter_for(option, command) for option in options)]
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return function


def _needed_options(command: Command, arguments: Sequence[str]) -> list[Option]:
    """The options that are typed or required. Typer takes its time over each one.

    The help needs them all, and so does the hint for an option that the command lacks.
    """
    options = command.options()
    typed = {argument.partition("=")[0] for argument in arguments if argument.startswith("--")}
    if not typed or not typed <= {option.flag for option in options}:
        return options
    return [option for option in options if option.flag in typed or command.requires(option)]


def _parameter_for(option: Option, command: Command) -> inspect.Parameter:
    """Describe an option to Typer, with the default and the choices that the verb has."""
    keyword = command.keywords.get(option.keyword)
    kind, default = option.kind, None if keyword is None else keyword.default
    if keyword is not None and kind is CHOICE:
        literals = (keyword.annotation, *get_args(keyword.annotation))
        kind = next(literal for literal in literals if get_origin(literal) is Literal)
    if command.requires(option):
        default = inspect.Parameter.empty
    elif kind is bool:
        default = False
    elif kind is str and isinstance(default, float):
        default = str(default)
    elif option.keyword == "label" or get_origin(kind) is list:
        default = None
    described = typer.Option(
        option.flag, help=option.help, metavar=option.metavar, rich_help_panel=option.panel
    )
    annotation = Annotated[kind | None if default is None else kind, described]  # type: ignore[valid-type]
    return inspect.Parameter(
        option.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )
