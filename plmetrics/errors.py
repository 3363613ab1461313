"""The errors that plmetrics raises, and help with wording them."""

from collections.abc import Iterable, Sequence


class InputError(ValueError):
    """The data or an argument cannot be evaluated. The message says how to mend it."""


class ScratchError(OSError):
    """The scratch folder cannot be written or read back."""


def listing(values: Iterable[object], most: int = 6) -> str:
    """Quote the first few values, each cut to a length that fits a message."""
    texts = [repr(value) for value in values]
    shown = [text if len(text) <= 60 else f"{text[:57]}..." for text in texts[:most]]
    return ", ".join([*shown, "..."] if len(texts) > most else shown)


def unknown(what: str, name: str, valid: Iterable[str]) -> InputError:
    """Make the error for a name that does not exist, offering the nearest that do."""
    from difflib import get_close_matches

    names = {candidate.lower(): candidate for candidate in valid}
    nearest = [names[match] for match in get_close_matches(name.lower(), names, cutoff=0.5)]
    hint = f"Did you mean {listing(nearest)}?"
    if not nearest:
        hint = f"Choose from {listing(names.values(), 40)}." if names else "There are none."
    return InputError(f"There is no {what} {name!r}. {hint}")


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
