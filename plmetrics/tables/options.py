"""The keywords that the verbs share."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from plmetrics.inputs.values import Missing
from plmetrics.tables.layout import Column, Columns

if TYPE_CHECKING:
    from distributed import Client

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
Slices = Column | Iterable[Columns]
WeightKind = Literal["sampling", "frequency"]
Models = bool | str | Iterable[str]
Classes = bool | Iterable[Any]
Average = Literal["macro", "weighted", "rows", "micro"]


@dataclass(frozen=True, kw_only=True)
class Options:
    """The shared keywords of one call. Those that a verb lacks keep their defaults."""

    data: Any
    label: Column | None
    scores: Columns
    by: Columns | None = None
    slices: Slices | None = None
    classes: Classes | None = None
    weight: Column | None = None
    weight_kind: WeightKind = "sampling"
    cluster: Column | None = None
    pos_label: Any = None
    lower_is_positive: Models | None = None
    missing: Missing = "raise"
    memory_limit: str | int | None = None
    executor: "Client | None" = None
    scratch: str | Path | None = None
    storage_options: Mapping[str, Any] | None = None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        """Pick the shared keywords out of a verb's `locals()`.

        Each verb spells them out in its signature, so that editors and notebooks offer them.
        """
        names = (field.name for field in fields(cls))
        return cls(**{name: arguments[name] for name in names if name in arguments})
