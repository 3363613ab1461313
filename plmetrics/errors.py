"""The errors that plmetrics raises, and help with wording them."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# What other libraries call our keywords, where spelling alone would not find them.
_SYNONYMS = {
    "y": "label",
    "y_true": "label",
    "target": "label",
    "y_score": "score",
    "y_pred": "score",
    "y_prob": "score",
    "sample_weight": "weight",
    "group_by": "by",
    "groups": "by",
    "sensitive_features": "sensitive",
    "confidence": "ci",
    "random_state": "seed",
    "n_bins": "bins",
    "n_boot": "resamples",
}


class InputError(ValueError):
    """The data or an argument cannot be evaluated. The message says how to mend it."""


class KeywordError(InputError, TypeError):
    """A function has no such keyword."""


class ScratchError(OSError):
    """The scratch folder cannot be written or read back."""


def listing(values: Iterable[object], most: int = 6) -> str:
    """Quote the first few values, each cut to a length that fits a message."""
    texts = [repr(value) for value in values]
    shown = [text if len(text) <= 60 else f"{text[:57]}..." for text in texts[:most]]
    return ", ".join([*shown, "..."] if len(texts) > most else shown)


def unknown(what: str, name: str, valid: Iterable[str]) -> InputError:
    """Make the error for a name that does not exist, offering the nearest that do."""
    return InputError(f"There is no {what} {name!r}. {_hint(name, valid, most=3, cutoff=0.5)}")


def _hint(name: str, valid: Iterable[str], *, most: int, cutoff: float) -> str:
    """Offer up to `most` names whose likeness reaches `cutoff`, and failing that all names."""
    from difflib import get_close_matches

    names = {candidate.lower(): candidate for candidate in valid}
    if nearest := get_close_matches(name.lower(), names, most, cutoff):
        return f"Did you mean {listing(names[match] for match in nearest)}?"
    return f"Choose from {listing(names.values(), 40)}." if names else "There are none."


def with_keyword_hints(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make a function answer an unknown keyword, such as `sample_weight`, with the right one."""
    keywords = list(inspect.signature(function).parameters)

    @wraps(function)
    def checked(*arguments: Arguments.args, **given: Arguments.kwargs) -> Result:
        for name in given:
            if name not in keywords:
                hint = _hint(_SYNONYMS.get(name, name), keywords, most=1, cutoff=0.7)
                raise KeywordError(f"{checked.__name__}() has no keyword {name!r}. {hint}")
        return function(*arguments, **given)

    return checked


def check_choice(keyword: str, value: object, choices: Sequence[object]) -> None:
    """Refuse a value that is not one of a keyword's choices."""
    if value not in choices:
        raise InputError(f"`{keyword}` is {value!r}. Use one of {listing(choices)}.")


def check_count(keyword: str, value: object, least: int, most: int | None = None) -> None:
    """Refuse a value that is not a whole number within the bounds."""
    number = None if isinstance(value, bool) else getattr(value, "__index__", lambda: None)()
    if number is None or number < least or (most is not None and number > most):
        bounds = f"of at least {least:,}" if most is None else f"from {least:,} to {most:,}"
        raise InputError(f"`{keyword}` is {value!r}. Use a whole number {bounds}.")
