"""The expressions that a call gives for its columns, before any data is opened."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from types import MappingProxyType
from typing import Self

import polars as pl

from plmetrics.sources.source import Wanted, plain_name
from plmetrics.tables.layout import Columns, as_exprs, as_slices
from plmetrics.tables.options import Options

_NUMBER_ROLES = ("scores", "weight", "value")


@dataclass(frozen=True)
class Roles:
    """The expressions of a call, by the keyword that gave them."""

    by: list[pl.Expr]
    slices: list[list[pl.Expr]]
    others: dict[str, list[pl.Expr]]

    @classmethod
    def of(
        cls,
        options: Options,
        extra: Mapping[str, Columns | None],
        keywords: Mapping[str, str] = MappingProxyType({}),
    ) -> Self:
        """Read the keywords that name columns, and a verb's `extra` ones.

        `keywords` says what users call a role, where that is not its name.
        """
        others = {"scores": as_exprs("scores", options.scores)}
        optional = {"label": options.label, "weight": options.weight, "cluster": options.cluster}
        for role, given in {**optional, **extra}.items():
            if given is not None:
                others[role] = as_exprs(keywords.get(role, role), given)
        slices = [] if options.slices is None else as_slices("slices", options.slices)
        return cls(as_exprs("by", options.by), slices, others)

    def wanted(self, pos_label: object, *, inner_is_time: bool) -> Wanted:
        """What to read. In a text file a key keeps its spelling, and a number must be one."""
        keys, numbers = [*self.by, *chain(*self.slices)], []
        for role, exprs in self.others.items():
            if role in _NUMBER_ROLES:
                numbers += exprs
            elif role not in ("label", "features"):
                keys += exprs
        return Wanted(
            [*chain(*self.others.values()), *self.by, *chain(*self.slices)],
            keys=_plain_names(keys),
            numbers=_plain_names(numbers),
            labels=_plain_names(self.others.get("label", ())),
            pos_label=pos_label,
            segments=_plain_names([*self.by, *chain(*self.slices)]),
            times=_plain_names(self.others.get("inner", ()) if inner_is_time else ()),
        )


def _plain_names(exprs: Iterable[pl.Expr]) -> set[str]:
    return {name for expr in exprs if (name := plain_name(expr)) is not None}
