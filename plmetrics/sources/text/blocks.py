"""Cutting a text file into blocks of whole lines, and CSV blocks into whole rows."""

import re
from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from plmetrics.errors import InputError
from plmetrics.sources.paths import codec_of
from plmetrics.sources.storage import File, Storage

BLOCK_BYTES = 1 << 21  # With smaller blocks, the fixed cost of each call to the parser shows.
_FIELD_BYTES = 32  # Enough for any number, and for most keys.

# The text between quotes: by RFC 4180, which doubles a quote, and as Spark writes it.
_RFC_TEXT, _SPARK_TEXT = rb'(?:[^"]++|"")*+', rb'(?:[^"\\]++|\\.)*+'


def line_blocks(file: File, storage: Storage, size: int, skip: int = 0) -> Iterator[bytes]:
    """A file's bytes after the first `skip`, cut after the last line break of each `size`."""
    with storage.reading(file.path), storage.open(file) as stream:
        if (codec := codec_of(file.path)) is not None:
            from pyarrow import CompressedInputStream

            stream = CompressedInputStream(stream, codec)
        stream.read(skip)
        unfinished: list[bytes] = []
        while len(data := stream.read(size)) == size:
            if end := (data.rfind(b"\n") + 1 or data.rfind(b"\r") + 1):
                yield b"".join([*unfinished, memoryview(data)[:end]])
                unfinished.clear()
            unfinished.append(data[end:])
        if last := b"".join([*unfinished, data]):
            yield last


def is_row_per_line(block: bytes, rows: int, separator: str) -> bool:
    """Whether each line of a block that starts with a row is one of its `rows`, and is complete."""
    if b'"' not in block:
        return True
    breaks = np.count_nonzero(np.frombuffer(block, np.uint8)[:-1] == ord("\n"))
    last_line = block[block.rfind(b"\n", 0, -1) + 1 :]
    ends_closed = _rows_end(last_line, separator) == len(last_line)
    return rows == breaks + 1 and ends_closed and not _has_escapes(block)


def leading_fields(block: bytes, separator: str, kept: int, fields: int) -> bytes | None:
    """The first `kept` fields of each line, if all lines have `fields` of them and no quote.

    This is several times faster than parsing the many other fields of a wide file.
    """
    if b'"' in block or not block.endswith(b"\n"):
        return None
    text = np.frombuffer(block, np.uint8)
    starts = np.r_[0, np.flatnonzero(text[:-1] == ord("\n")) + 1]
    is_separator = text == ord(separator)
    # Sums in 8 bits are fast and wrap around, so the exact total is checked as well.
    counts = np.add.reduceat(is_separator.view(np.uint8), starts, dtype=np.uint8)
    total = np.count_nonzero(is_separator)
    if total != len(starts) * (fields - 1) or (counts != (fields - 1) % 256).any():
        return None
    heads = text.take(starts[:, None] + np.arange(kept * _FIELD_BYTES), mode="clip")
    passed = np.cumsum(heads == ord(separator), axis=1, dtype=np.int32)
    if (passed[:, -1] < kept).any():
        return None
    # The separator after the last kept field becomes the line's end.
    ends = np.argmax(passed == kept, axis=1)
    heads[np.arange(len(starts)), ends] = ord("\n")
    return bytes(heads[np.arange(heads.shape[1]) <= ends[:, None]])


def whole_rows(block: bytes, separator: str, *, is_last: bool = False) -> tuple[bytes, bytes]:
    """The whole rows that a block starts with, as RFC 4180 and with no empty one, and the rest."""
    rows = with_doubled_quotes(block, separator, is_last=is_last)
    end = _rows_end(rows, separator)
    rows, empty = b"\n" + rows[:end], empty_rows(separator)
    if empty.search(rows):
        # A quoted field is matched and put back, so that the lines within it stay.
        rows = re.sub(b"%b|%b" % (_quoted_field(separator), empty.pattern), rb"\1\2", rows)
    return rows, block[end:]


def with_doubled_quotes(block: bytes, separator: str, *, is_last: bool) -> bytes:
    """A block of the same length, with Spark's escaped quotes written as in RFC 4180."""
    # `\"` is an escaped quote, or the end of `"C:\data\"`. The right rules get further.
    reach = partial(_reach, block, separator, is_last=is_last)
    if _has_escapes(block) and reach(_SPARK_TEXT) > reach(_RFC_TEXT):
        return rb"\\".join(part.replace(rb"\"", b'""') for part in block.split(rb"\\"))
    return block


def padded(rows: bytes, separator: str, fields: int, needed: int) -> tuple[bytes, int]:
    """Whole rows, with the empty fields that some spreadsheets leave off their ends.

    They get as many as the longest row has, or as are `needed`. That number is returned too.

    A short row with no line break is where a file was cut off. That is an error, unless the
    first `needed` fields are complete.
    """
    text = np.frombuffer(rows + b"\n", np.uint8).copy()
    pieces = re.split(_quoted_field(separator), rows + b"\n")  # Every second one is quoted.
    is_bare = np.repeat(np.arange(len(pieces)) % 2 == 0, list(map(len, pieces)))
    ends = np.flatnonzero(is_bare & ((text == ord("\n")) | (text == ord("\r"))))
    starts = np.r_[0, ends[:-1] + 1]
    separators = np.flatnonzero(is_bare & (text == ord(separator)))
    found = 1 + np.diff(np.searchsorted(separators, ends), prepend=0)
    is_row = ends > starts
    if is_row[-1] and found[-1] < fields and found[-1] <= needed:
        row = rows[starts[-1] :][:60].decode(errors="replace")
        raise InputError(
            f"The file seems cut off, since it ends in the middle of the row {row!r}. Copy it "
            "again, or if that row is complete, end it with a line break."
        )
    width = min(max(int(found.max()), needed), fields)
    absent = np.where(is_row, np.maximum(width - found, 0), 0)
    # Each line break becomes the absent separators and one more, which becomes the break again.
    repeats = np.ones(len(text), np.int64)
    repeats[ends] += absent
    text[ends] = ord(separator)
    text = np.repeat(text, repeats)
    text[ends + np.cumsum(absent)] = ord("\n")
    return text.tobytes(), width


@cache
def empty_rows(separator: str) -> re.Pattern[bytes]:
    """Matches a line break and then a line of nothing but separators, spaces and `""`."""
    return re.compile(rb'([\r\n])(?:[%b \t]|"")++(?![^\r\n])' % separator.encode())


def _field_ends(separator: str) -> bytes:
    """What ends a field, to stand in the brackets of a regular expression."""
    return separator.encode() + rb"\r\n"


def _quoted_field(separator: str) -> bytes:
    # The quote comes before the look back at a field's end, since a search for it is far faster.
    return rb'("(?<=[%b]")%b")' % (_field_ends(separator), _RFC_TEXT)


def _has_escapes(block: bytes) -> bool:
    return b"\\" in block and rb"\"" in block  # The first search is far faster.


def _reach(block: bytes, separator: str, text: bytes, *, is_last: bool) -> int:
    """How far all quotes enclose such `text`. The last may close in the next block."""
    boundary = _field_ends(separator)
    closed = _match_end(
        rb'(?:[^"]++|(?<![^%b])"%b"(?![^%b]))*+' % (boundary, text, boundary), block
    )
    open_field = re.compile(rb'(?<![^%b])"%b' % (boundary, text), re.DOTALL)
    is_open = not is_last and open_field.fullmatch(block, closed)
    return len(block) if is_open else closed


def _rows_end(block: bytes, separator: str) -> int:
    """Where the first row starts whose quotes do not close as they should."""
    boundary = _field_ends(separator)
    pieces = [
        rb'(?<=[^%b])"' % boundary,  # A quote as in 27" wide, which is a plain character.
        rb'[^"\r\n]++',
        rb'"%b"(?= *+(?![^%b]))' % (_RFC_TEXT, boundary),  # A quoted field, of any lines.
        rb'"(?:[^"\r\n]++|"")*+"',  # On one line, text after the closing quote can lose no row.
    ]
    return _match_end(rb"(?:(?:%b)*+(?:[\r\n]|\Z))*+" % b"|".join(pieces), block)


def _match_end(pattern: bytes, block: bytes) -> int:
    match = re.match(pattern, block, re.DOTALL)
    return match.end() if match else 0
