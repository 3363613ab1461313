"""Warning of two segments that differ only in letter case or Unicode form."""

import warnings

import polars as pl

_MOST_SEGMENTS = 100_000  # Beyond this, holding them all costs more than the warning is worth.


class SpellingWatch:
    """The distinct texts of a column, until there are too many or a warning has been given."""

    def __init__(self, name: str, *, is_active: bool) -> None:
        self._name = name
        self._known = pl.Series(dtype=pl.String) if is_active else None

    def observe(self, texts: pl.Series) -> None:
        """Compare some texts with each other, and with those before them."""
        if (known := self._known) is None:
            return
        spellings = pl.concat([known, texts.drop_nulls()]).unique()
        self._known = spellings if len(spellings) <= _MOST_SEGMENTS else None
        if len(spellings) == len(known):
            return
        folded = spellings.str.normalize("NFKC").str.to_lowercase()
        if len(repeated := folded.filter(folded.is_duplicated())):
            self._known = None
            first, second = spellings.filter(folded == repeated.min()).sort().head(2)
            warnings.warn(
                f"The column {self._name!r} has both {first!r} and {second!r}, which differ only "
                "in letter case or Unicode form. They are two segments; if they mean one, spell "
                "them alike.",
                stacklevel=1,
            )
