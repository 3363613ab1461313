"""Values from the data as names that a reader can tell apart, in any script."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from os.path import commonprefix

# Characters that XML forbids, or that would reorder the text around a name.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_INVISIBLE = re.compile("[\xad\u200b-\u200f\u2060\ufeff]")
# Unicode's "first strong isolate" and its end. Text between them keeps its direction to itself.
_ISOLATE, _END_ISOLATE = "\u2068", "\u2069"
# The characters that a name may have in a table or a sentence, and in a chart.
LONGEST_NAME, LONGEST_LABEL = 200, 36
# Where a name is cut, this many characters stay before the place where it differs from another.
_CONTEXT = 6


def text_of(value: object) -> str:
    """A value of any type as one line, which cannot swap places with the text beside it."""
    if value is None:
        return "(missing)"
    text = _UNPRINTABLE.sub(" ", str(value))
    right_to_left = not text.isascii() and any(
        unicodedata.bidirectional(character) in ("R", "AL", "AN") for character in text
    )
    return f"{_ISOLATE}{text}{_END_ISOLATE}" if right_to_left else text or "(empty)"


def told_apart(texts: Iterable[str], longest: int = LONGEST_NAME) -> list[str]:
    """Cut texts to about `longest` characters, so that no two of them look the same."""
    texts = list(texts)
    # In sorted order, the text that shares the longest start with another is beside it.
    shared: Counter[str] = Counter()
    for pair in pairwise(sorted(set(texts))):
        length = len(commonprefix(pair))  # noqa: RUF071 (these are texts, and no paths)
        for text in pair:
            shared[text] = max(shared[text], length)
    return _numbered(_shortened(text, shared[text], longest) for text in texts)


def _shortened(text: str, shared: int, longest: int) -> str:
    """Cut a text whose first `shared` characters are also another's, keeping where they part."""
    if len(text) <= longest:
        return text
    if shared + _CONTEXT >= longest:
        head = longest // 3
        resume = min(shared - _CONTEXT, len(text) - (longest - head - 1))
        text = f"{text[:head]}…{text[resume:]}"
    if len(text) > longest:
        text = text[: longest - 1] + "…"
    return text + _END_ISOLATE * (text.count(_ISOLATE) - text.count(_END_ISOLATE))


def _numbered(texts: Iterable[str]) -> list[str]:
    """Number the texts that look like an earlier one."""
    names, seen = [], set()
    repeats: Counter[str] = Counter()
    for text in texts:
        name = text
        while _look(name) in seen:
            repeats[text] += 1
            name = f"{text} ({repeats[text] + 1})"
        seen.add(_look(name))
        names.append(name)
    return names


def _look(text: str) -> str:
    """What is left of a text on a page, which merges spaces, composes accents and hides marks."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def inert(text: str) -> str:
    """Text that looks the same, but is safe where Altair and Vega treat it carelessly.

    Altair writes a chart into a script element as it is, where `</` and `<!` are markup, and Vega
    looks names up in objects that inherit `constructor` and the like. A zero-width space ends both.
    """
    inherited = (
        r"^(?=(constructor|__\w+__|to\w*String|valueOf|\w+(Property|PrototypeOf|Enumerable))$)"
    )
    return re.sub(rf"(?<=<)(?=[/!])|{inherited}", "\u200b", text)


def labels_for(names: Iterable[str], longest: int = LONGEST_LABEL) -> list[str]:
    """Names as a chart shows them."""
    return [inert(label) for label in told_apart(names, longest)]
