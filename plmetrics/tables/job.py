"""One call of a verb: which columns play which role, and the rules for their values."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from plmetrics.errors import InputError, check_choice
from plmetrics.execution.memory import parse_limit
from plmetrics.execution.runner import Resources
from plmetrics.inputs import values
from plmetrics.inputs.values import Rules, Threshold
from plmetrics.metrics import Metric
from plmetrics.sources.source import Wanted, open_source, plain_name
from plmetrics.tables.layout import Column, Layout, as_exprs, as_slices
from plmetrics.tables.options import Models, Options


class Job:
    """One call of a verb. Names and dtypes are checked here, and values when rows are read."""

    def __init__(self, options: Options, extra: Mapping[str, Column] | None = None) -> None:
        """`extra` gives more columns that the verb needs, by the names that its rows will have."""
        check_choice("weight_kind", options.weight_kind, ("sampling", "frequency"))
        self.resources = Resources(
            parse_limit(options.memory_limit), options.executor, options.scratch
        )
        pos_label, missing = options.pos_label, options.missing
        labels, scored = as_exprs("label", options.label), as_exprs("scores", options.scores)
        weights, keys = as_exprs("weight", options.weight), as_exprs("by", options.by)
        sliced = [] if options.slices is None else as_slices("slices", options.slices)
        others = {
            role: as_exprs(role, given)
            for role, given in {"cluster": options.cluster, **(extra or {})}.items()
            if given is not None
        }
        ids = [expr for exprs in others.values() for expr in exprs]
        all_keys = [*keys, *(key for own in sliced for key in own), *ids]
        wanted = Wanted(
            [*labels, *scored, *weights, *all_keys],
            keys={name for key in all_keys if (name := plain_name(key))},
            numbers={name for own in (*scored, *weights) if (name := plain_name(own))},
        )
        self.source = open_source(options.data, wanted, options.storage_options)

        layout = self.layout = Layout(self.source.schema)
        weight_name = layout.one("weight", weights) if weights else None
        names = layout.scores(scored)
        label_name = layout.one("label", labels)
        self.by = layout.keys(keys, long=len(names) == 1)
        self.long = "model" in self.by
        self.by = [key for key in self.by if key != "model"]
        self.slices: dict[str | None, list[str]] = {} if sliced else {None: []}
        for own in map(layout.keys, sliced):
            name = ",".join(layout.names[key] for key in own) or "overall"
            if self.slices.setdefault(name, own) != own:
                raise InputError(f"Two different slices would be named {name!r}. Alias a key.")
        for role, exprs in others.items():
            layout.one(role, exprs)
        self.rules = Rules(
            label_name,
            names,
            weight_name,
            pos_label,
            missing,
            frequency=options.weight_kind == "frequency",
            cluster=layout.names.get("cluster"),
            lower_is_positive=_named_models(options.lower_is_positive),
        )

        for internal, name in layout.names.items():
            if internal == "weight" or internal.startswith("score"):
                role = "weight" if internal == "weight" else "score"
                values.check_number_dtype(role, name, layout.dtypes[internal])
        # Rows at hand make a better message, which shows the labels that were found.
        if self.source.frame is None or pos_label is not None or layout.dtypes["label"].is_nested():
            values.check_label_dtype(self.rules, layout.dtypes["label"])

    def require(
        self, metrics: Sequence[Metric], threshold: Threshold | None, *, intervals: bool
    ) -> None:
        """Have the rows checked and prepared for some metrics."""
        if threshold is not None:
            named = threshold if self.long and isinstance(threshold, Mapping) else self.rules.scores
            for model in named:
                values.threshold_for(threshold, model)
        self.rules = replace(self.rules.serving(metrics, threshold), intervals=intervals)

    def keys_of(self, name: str | None) -> list[str]:
        """The keys of a slice, in the order in which its rows are sorted."""
        wanted = {*self.by, *self.slices[name]}
        return [key for key in self._keys if key in wanted] + (["model"] if self.long else [])

    @property
    def _keys(self) -> list[str]:
        return [key for key in self.layout.names if key.startswith("key")]

    def result_schemas(self, columns: Mapping[str, pl.DataType]) -> tuple[pl.Schema, pl.Schema]:
        """The schema of a table with `columns` after `model`, by our names and by the user's."""
        schema: dict[str, pl.DataType] = {} if None in self.slices else {"slice": pl.String()}
        schema |= {key: self.layout.dtypes[key] for key in self._keys}
        schema |= {"model": self.layout.dtypes["model"] if self.long else pl.String(), **columns}
        if self.rules.missing == "drop":
            schema["dropped"] = pl.Int64()
        names = [self.layout.names[name] if name in self._keys else name for name in schema]
        if clashes := [name for name in names if names.count(name) > 1]:
            hint = " For long format, put it in `by` with one score column." * (
                clashes[0] == "model"
            )
            raise InputError(
                f"The key {clashes[0]!r} has the name of a result column. Rename it, as in "
                f"pl.col({clashes[0]!r}).alias('segment').{hint}"
            )
        return pl.Schema(schema), pl.Schema(zip(names, schema.values(), strict=True))


def _named_models(given: Models | None) -> bool | frozenset[str] | None:
    if given is None or isinstance(given, bool):
        return given
    return frozenset([given] if isinstance(given, str) else map(str, given))
