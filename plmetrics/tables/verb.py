"""The typing and the documentation that all verbs share."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, Concatenate, ParamSpec, Protocol, cast, overload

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
        self,
        data: ArrowTable | Mapping[str, Any],
        *args: Keywords.args,
        **keywords: Keywords.kwargs,
    ) -> pl.DataFrame: ...


_SHARED = {
    "data": """A DataFrame, a dict of arrays, or an Arrow or pandas table gives a DataFrame. A
        LazyFrame, path, glob, folder, URL or list of paths gives a LazyFrame.""",
    "label": "The label: Boolean or 0/1, unless `pos_label` names the positive value.",
    "scores": "A name, list or selector. Each column is a model; higher means more positive.",
    "by": "Segment keys. With one score column, a key called `model` names the models.",
    "slices": """Several groupings, each within `by`, such as `[[], "sex", ["sex", "race"]]`.""",
    "classes": """The class of each score, where a model's column is a List, Array or Struct of
        them. `True` takes 0, 1, 2... or a Struct's fields. Each is evaluated against the rest.""",
    "cluster": "A key, such as a patient, whose rows are not independent. It widens intervals.",
    "weight": """Row weights: sampling weights, unless `weight_kind="frequency"`.""",
    "lower_is_positive": "`True`, or some models' names, where lower scores mean more positive.",
    "missing": """`"raise"` on null or NaN, or `"drop"` such rows model by model.""",
    "memory_limit": """A size such as `"1GB"`. By default, most of the memory that is free.""",
    "executor": "A Dask `distributed.Client` to run on.",
    "scratch": "The folder for data that does not fit in memory.",
    "storage_options": "Options for an object store, as in Polars.",
}


def verb(function: Callable[Concatenate[Any, Keywords], Any]) -> Verb[Keywords]:
    """Mark a function as a verb: document its shared keywords, and answer near misses of them."""
    keywords = inspect.signature(function).parameters
    shared = "".join(f"    {name}: {text}\n" for name, text in _SHARED.items() if name in keywords)
    function.__doc__ = f"{inspect.cleandoc(function.__doc__ or '')}\n\nShared keywords:\n{shared}"
    return cast("Verb[Keywords]", with_keyword_hints(function))
