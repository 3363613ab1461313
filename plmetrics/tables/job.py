"""One call of a verb: which columns play which role, and the rules for their values."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, Self

import polars as pl

from plmetrics.errors import InputError, check_choice
from plmetrics.execution.chunks import Transform
from plmetrics.execution.memory import parse_limit
from plmetrics.execution.resources import Resources
from plmetrics.inputs import values
from plmetrics.inputs.checks import check_lower_models
from plmetrics.inputs.classes import BYTES_PER_SCORE
from plmetrics.inputs.rows import clean
from plmetrics.inputs.survey import Read, survey
from plmetrics.inputs.values import Rules, Threshold
from plmetrics.metrics import Metric
from plmetrics.sources.source import open_source
from plmetrics.tables.classes import classes_of, has_word_for_missing
from plmetrics.tables.layout import Column, Columns, Layout
from plmetrics.tables.options import Options
from plmetrics.tables.roles import Roles
from plmetrics.tables.thresholds import is_table, threshold_tables

_METRICS_WITHOUT_LABEL = ("selection_rate", "favorable_rate", "mean_score")


class Job:
    """One call of a verb. Names and dtypes are checked here, and values when rows are read.

    `extra` gives more columns that the verb needs, by the names that its rows will have. `value`
    is a number that is checked like a weight, `features` may be many columns, and any other, such
    as `id` or `time`, is one column that passes through like a key. `inner_key` is such a column,
    named `inner`, that is also the last key of the result.

    `label_optional` allows `label=None`, with the metrics that need no label. With `late_labels`,
    any label may be missing, or all of them: the rows stay, and their `label` is null.
    """

    def __init__(
        self,
        options: Options,
        extra: Mapping[str, Columns | None] | None = None,
        *,
        inner_key: Column | None = None,
        label_optional: bool = False,
        late_labels: bool = False,
    ) -> None:
        check_choice("weight_kind", options.weight_kind, ("sampling", "frequency"))
        if options.label is None and not (label_optional or late_labels):
            raise InputError("`label` is missing. Name the column that holds the true outcomes.")
        limit = parse_limit(options.memory_limit)
        self.resources = Resources(limit, options.executor, options.scratch)
        # Labels can only be late in time.
        keywords = {"inner": "time" if late_labels else "across"}
        roles = Roles.of(options, {**(extra or {}), "inner": inner_key}, keywords)
        wanted = roles.wanted(options.pos_label, inner_is_time=late_labels)
        self.source = open_source(options.data, wanted, options.storage_options, self.resources)

        self.layout = Layout(self.source.schema)
        models = tuple(self.layout.several("scores", roles.others["scores"]).values())
        by = self.layout.keys(roles.by, long=len(models) == 1)
        self.long = "model" in by
        self.by = [key for key in by if key != "model"]
        self.slices = self._named_slices(roles.slices)
        # The keys of `by` and of all slices, in the order of the result's columns.
        self.keys = list(dict.fromkeys(chain(self.by, *self.slices.values())))
        self._key_positions = {key: position for position, key in enumerate(self.keys)}
        # The user's name of each feature, by its internal name.
        self.features: dict[str, str] = {}
        for role, exprs in roles.others.items():
            if role == "features":
                self.features = self.layout.several(role, exprs)
            elif role != "scores":
                self.layout.one(role, exprs, keywords.get(role, role))

        self.rules = self._rules(options, models, late_labels=late_labels)
        if self.source.frame is None and has_word_for_missing(self.rules.classes):
            # In a text file, such a label must keep its spelling as a key does.
            wanted = replace(wanted, keys={*wanted.keys, *wanted.labels}, labels=())
            self.source = open_source(options.data, wanted, options.storage_options, self.resources)
        # Whether the result has a row for each class. An average over them has not.
        self.by_class = self.rules.classes is not None
        self._storage_options = options.storage_options
        self._check_columns()

    def __getstate__(self) -> dict[str, Any]:
        """What a Dask worker gets: the rules and the names, and neither data nor a client."""
        state = {name: x for name, x in vars(self).items() if name not in ("source", "resources")}
        return state | {"layout": Layout({}, names=self.layout.names, dtypes=self.layout.dtypes)}

    def __copy__(self) -> Self:
        """Unlike a pickle, a copy has everything."""
        job = object.__new__(type(self))
        vars(job).update(vars(self))
        return job

    def _rules(self, options: Options, models: tuple[str, ...], *, late_labels: bool) -> Rules:
        names = self.layout.names
        rules = Rules(
            label=names.get("label"),
            scores=models,
            weight=names.get("weight"),
            pos_label=options.pos_label,
            missing=options.missing,
            frequency=options.weight_kind == "frequency",
            cluster=names.get("cluster"),
            value=names.get("value"),
            late_labels=late_labels,
            lower_is_positive=values.named_models(options.lower_is_positive),
        )
        if options.classes is None or options.classes is False:
            return rules
        classes = classes_of(rules, options.classes, self.layout, self.source)
        return replace(rules, classes=classes, multi_label=self.layout.dtypes["label"].is_nested())

    def _named_slices(self, groupings: list[list[pl.Expr]]) -> dict[str | None, list[str]]:
        """The keys of each slice by its name. A call with no slices has one, named None."""
        if not groupings:
            return {None: []}
        slices: dict[str | None, list[str]] = {}
        for keys in map(self.layout.keys, groupings):
            name = ",".join(self.layout.names[key] for key in keys) or "overall"
            if slices.setdefault(name, keys) != keys:
                raise InputError(f"Two different slices would be named {name!r}. Alias a key.")
        return slices

    def _check_columns(self) -> None:
        names, dtypes = self.layout.names, self.layout.dtypes
        if not self.long:
            check_lower_models(self.rules, self.rules.scores)
        for role in ("weight", "value"):
            if role in names:
                values.check_number_dtype(role, names[role], dtypes[role])
        if self.rules.classes is not None:
            return
        for index, name in enumerate(self.rules.scores):
            values.check_score_dtype(self.rules, name, dtypes[f"score{index}"])
        if "label" in names:
            # With the rows at hand, checking the values gives a better message: it shows them.
            can_wait = self.source.frame is not None and self.rules.pos_label is None
            if not can_wait or dtypes["label"].is_nested():
                values.check_label_dtype(self.rules, dtypes["label"])

    def require(
        self, metrics: Sequence[Metric], threshold: Threshold | None, *, intervals: bool
    ) -> None:
        """Have the rows checked and prepared for some metrics."""
        if self.rules.label is None and not self.rules.late_labels:
            for metric in metrics:
                if needs_label(metric):
                    raise InputError(
                        f"The metric {metric.name!r} needs `label`. Name the column that holds the "
                        "true outcomes, or ask only for 'selection_rate'."
                    )
        rules = replace(self.rules.serving(metrics, threshold), intervals=intervals)
        if is_table(threshold):
            inner = ["inner"] if "inner" in self.layout.names else []
            keys = {name: self.keys_of(name) + inner for name in self.slices}
            tables = threshold_tables(threshold, rules, self.layout, keys, self._storage_options)
            rules = replace(rules, threshold=None, threshold_tables=tables)
        elif threshold is not None:
            models = threshold if self.long and isinstance(threshold, Mapping) else rules.scores
            for model in models:
                values.threshold_for(threshold, model)
        if rules.selects_best_class and rules.cutoff_for is not None:
            raise InputError(f"With `classes`, {rules.cutoff_for} needs `threshold`. Give one.")
        self.rules = rules

    def with_slices(self, names: Iterable[str | None]) -> Self:
        """The same job with only some of its slices."""
        job = copy(self)
        job.slices = {name: self.slices[name] for name in names}
        return job

    def leave_out(self, key: str) -> None:
        """Take a key of `by` out of the result, as an average over it does. The rows keep it."""
        self.by.remove(key)
        self.keys.remove(key)

    def cleaner(self, read: Read) -> Transform:
        """Make the checks that need all rows, and give the function that cleans any chunk."""
        return partial(clean, rules=survey(self.rules, self.layout.dtypes, read))

    @property
    def is_binary(self) -> bool:
        """Whether checked rows are one plain binary problem for each model, in every slice."""
        return self.rules.classes is None and len(self.rules.threshold_tables) <= 1

    @property
    def series(self) -> int:
        """How many results a segment has: one for each score column and class."""
        classes = self.rules.classes
        return len(self.rules.scores) * (1 if classes is None else len(classes))

    @property
    def wide_row_bytes(self) -> int:
        """What a row holds in memory for its classes and threshold tables, beyond plain columns."""
        rules, per_series = self.rules, 0.0
        if rules.classes is not None:
            # Reversed scores are a copy, and so are their probabilities.
            per_series += BYTES_PER_SCORE * (2 if rules.lower_is_positive else 1)
        # Each table gives the row a segment number, and each series a bit and perhaps a cutoff.
        tables = len(rules.threshold_tables)
        per_series += max(tables, 1) * (1 / 4 if rules.cutoff_for is None else BYTES_PER_SCORE)
        return int(per_series * self.series) + 4 * tables

    def keys_of(self, name: str | None) -> list[str]:
        """The keys of a slice, in the order in which its rows are sorted."""
        keys = sorted({*self.by, *self.slices[name]}, key=self._key_positions.__getitem__)
        return [*keys, "model"] if self.long else keys

    def result_schemas(self, columns: Mapping[str, pl.DataType]) -> tuple[pl.Schema, pl.Schema]:
        """The schema of a table with `columns` after `model`, by our names and by the user's."""
        schema: dict[str, pl.DataType] = {} if None in self.slices else {"slice": pl.String()}
        keys = [*self.keys, "inner"] if "inner" in self.layout.names else self.keys
        schema |= {key: self.layout.dtypes[key] for key in keys}
        if self.by_class and self.rules.classes is not None:
            schema["class"] = self.rules.classes.dtype
        schema["model"] = self.layout.dtypes["model"] if self.long else pl.String()
        schema |= columns
        if self.rules.missing == "drop":
            schema["dropped"] = pl.Int64()
        key_names = {key: self.layout.names[key] for key in keys}
        taken = {name for name in schema if name not in key_names}
        for name in key_names.values():
            if name in taken:
                raise _name_clash(name)
            taken.add(name)
        names = [key_names.get(name, name) for name in schema]
        return pl.Schema(schema), pl.Schema(zip(names, schema.values(), strict=True))


def needs_label(metric: Metric) -> bool:
    """Whether a metric has no meaning with `label=None`."""
    return metric.definition.name not in _METRICS_WITHOUT_LABEL


def _name_clash(key: str) -> InputError:
    message = (
        f"The key {key!r} has the name of a result column. Rename it with an alias: "
        f"pl.col({key!r}).alias('segment'), or in SQL '\"{key}\" AS segment'. If two keywords "
        "name this key, give it in only one."
    )
    if key == "model":
        message += " For long format, put it in `by` with one score column."
    return InputError(message)
