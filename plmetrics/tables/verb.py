"""The typing and the documentation that all verbs share."""

import inspect
from collections.abc import Callable
from typing import (
    Any,
    Concatenate,
    ParamSpec,
    Protocol,
    cast,
    overload,
)

import polars as pl

from plmetrics.errors import with_keyword_hints
from plmetrics.tables.options import Paths

Keywords = ParamSpec("Keywords")


class ArrowTable(Protocol):
    """Any table that can export Arrow data, as those of PyArrow and pandas can."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class Verb(Protocol[Keywords]):
    """A table gives a DataFrame, and anything that has yet to be read gives a LazyFrame."""

    @overload
    def __call__(
        self, data: pl.LazyFrame | Paths, *args: Keywords.args, **keywords: Keywords.kwargs
    ) -> pl.LazyFrame: ...
    @overload
    def __call__(
        self, data: ArrowTable, *args: Keywords.args, **keywords: Keywords.kwargs
    ) -> pl.DataFrame: ...


_SHARED = """

Shared keywords:
    data: A DataFrame, or an Arrow or pandas table, gives a DataFrame. A LazyFrame, path, glob,
        folder, URL or list of paths gives a LazyFrame.
    label: The label: Boolean or 0/1, unless `pos_label` names the positive value.
    scores: A name, list or selector. Each column is a model; higher means more positive.
    by: Segment keys. With one score column, a key called `model` names the models.
    slices: Several groupings, each within `by`, such as `[[], "sex", ["sex", "race"]]`.
    weight: Row weights: sampling weights, unless `weight_kind="frequency"`.
    missing: `"raise"` on null or NaN, or `"drop"` such rows model by model.
    memory_limit: A size such as `"1GB"`. By default, most of the memory that is free.
    executor: A Dask `distributed.Client` to run on.
    scratch: The folder for data that does not fit in memory.
    storage_options: Options for an object store, as in Polars.
"""


def verb(function: Callable[Concatenate[Any, Keywords], Any]) -> Verb[Keywords]:
    """Mark a function as a verb."""
    function.__doc__ = inspect.cleandoc(function.__doc__ or "") + _SHARED
    return cast("Verb[Keywords]", with_keyword_hints(function))
