"""Finding the separator and the header of a CSV file."""

import csv
import re
import unicodedata
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from plmetrics.errors import InputError
from plmetrics.sources.text.blocks import with_doubled_quotes

SEPARATORS = ",;\t|"
HEAD_LINES = 40
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|\Z)")


class Dialect(NamedTuple):
    """A CSV file's separator and columns."""

    separator: str
    names: tuple[str, ...]
    preamble: bytes  # Any titles, and the header with its line break.


def find_header(head: bytes, wanted: Collection[str]) -> Dialect:
    """The first line of a file's `head` that names the most `wanted` columns."""
    if b"\0" in head[:4]:
        raise InputError("The file is UTF-16 or binary, and not UTF-8 text. Save it as UTF-8.")
    best, best_rank = None, (-1, False)
    for dialects in _lines_as_headers(head, wanted):
        dialect = max(dialects, key=lambda d: (len({*d.names} & {*wanted}), len(d.names)))
        rank = (len({*dialect.names} & {*wanted}), len(dialect.names) > 1)
        if rank > best_rank:
            best, best_rank = dialect, rank
        if rank == (len(wanted), True):
            break
    if best is None:
        raise InputError("The file is empty. Remove it, or give it a header.")
    lacks_accented = any(not name.isascii() and name not in best.names for name in wanted)
    if lacks_accented and "\ufffd" in "".join(best.names):
        raise InputError("The header is not UTF-8, but perhaps Windows-1252. Save it as UTF-8.")
    return best._replace(names=distinct_names(best.names, wanted))


def as_wanted(found: Sequence[str], wanted: Collection[str]) -> tuple[str, ...]:
    """A header's names, in the letter case in which they were asked for."""
    found = [name.strip() for name in found]
    spellings = {_folded(name): name for name in wanted if name not in found}
    return tuple(name if name in wanted else spellings.get(_folded(name), name) for name in found)


def distinct_names(names: Sequence[str], wanted: Collection[str]) -> tuple[str, ...]:
    """The names, with a column's position in the place of one that is empty or repeated."""
    counts = Counter(names)
    if repeated := [name for name in wanted if counts[name] > 1]:
        raise InputError(f"Two columns are named {repeated[0]!r}. Rename one of them.")
    return tuple(
        name if name and counts[name] == 1 else f"column_{position}"
        for position, name in enumerate(names, 1)
    )


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _lines_as_headers(head: bytes, wanted: Collection[str]) -> Iterator[list[Dialect]]:
    """Each of the first lines as a header, split at each separator."""
    lines = [line[0] for line in islice(_LINE.finditer(head), HEAD_LINES)]
    unmarked = [line.removeprefix(BOM_UTF8) for line in lines]
    for start in (index for index, line in enumerate(unmarked) if line.strip()):
        dialects = []
        for separator in SEPARATORS:
            # A quoted name may go on over several lines.
            texts = (
                with_doubled_quotes(line, separator, is_last=True).decode(errors="replace")
                for line in unmarked[start:]
            )
            reader = csv.reader(texts, delimiter=separator, skipinitialspace=True)
            try:
                names = as_wanted(next(reader), wanted)
            except csv.Error:
                names = ()
            dialects.append(Dialect(separator, names, b"".join(lines[: start + reader.line_num])))
        yield dialects
