"""Giving a dtype to the `key=value` folders in paths, so that no two values merge."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import polars as pl

from plmetrics.sources.text.readings import INTEGER, ISO_DATE

HiveTexts = Mapping[str, str | None]


class HiveKey(NamedTuple):
    """A key's dtype, and the value for each of its texts."""

    dtype: pl.DataType
    values: Mapping[str | None, Any]


def typed_keys(files: Iterable[HiveTexts], text_columns: Collection[str]) -> dict[str, HiveKey]:
    """Type the keys of some files. One that other files store as a text column stays text."""
    texts_by_key = defaultdict(set)
    for file in files:
        for key, text in file.items():
            texts_by_key[key].add(text)
    keys = {}
    for key, distinct in texts_by_key.items():
        texts = pl.Series("text", list(distinct), pl.String)
        values = texts if key in text_columns else _typed(texts)
        keys[key] = HiveKey(values.dtype, dict(zip(texts, values, strict=True)))
    return keys


def _typed(texts: pl.Series) -> pl.Series:
    """Int64 or Date if all values are written back as they were, and otherwise the text."""
    frame, text = texts.to_frame(), pl.col("text")
    for reading in (INTEGER, ISO_DATE) if texts.count() else ():
        if frame.select(reading.writes_back(text).all()).item():
            return frame.select(reading.parse(text)).to_series()
    return texts
