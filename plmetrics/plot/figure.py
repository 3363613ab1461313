"""What all charts share: the models' looks, inline data, and saying what is left out."""

import json
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import altair as alt
import polars as pl

from plmetrics.errors import InputError, check_count, unknown
from plmetrics.metrics.definition import metric_names
from plmetrics.plot.names import labels_for
from plmetrics.plot.results import Results
from plmetrics.plot.style import COLOURS, DASHES, MOST_MODELS, PANEL_WIDTH, SHAPES, Chart, styled

_MOST_METRICS = 3
# The characters of a note or of a segment's label that fit the width of a panel.
_LINE_LENGTH = 52
# In pixels: the mean width of a legend's letter, and of the symbol and gap beside an entry.
_LETTER_WIDTH, _SYMBOL_WIDTH = 6, 44


class Figure:
    """The rows of a chart that is being made, and the notes under its title."""

    def __init__(self, table: pl.DataFrame) -> None:
        results = Results.of(table)
        self.models = labels_for(results.models[:MOST_MODELS])
        self.results = results.having(results.rows.filter(pl.col("model") < MOST_MODELS))
        self.notes: list[str] = []
        # What the legend says after each model's name. It is never text from the data.
        self.remarks = [""] * len(self.models)
        self.left_out(len(self.models), len(results.models), "models: the first")

    def left_out(self, shown: int, count: int, what: str) -> None:
        """Say so if only some things are shown."""
        if shown < count:
            self.notes.append(f"Showing {shown:,} of {count:,} {what}.")

    def limit(self, most: int, priority: pl.Expr, what: str) -> None:
        """If there are too many segments, keep those of the highest priority."""
        check_count("max_segments", most, 1)
        if (count := self.results.segments) > most:
            self.results = self.results.first(most, priority)
            self.left_out(most, count, what)

    def choose(
        self, asked: str | Iterable[str] | None, present: list[str], usual: list[str], verb: str
    ) -> list[str]:
        """The metrics to draw: those that are asked for, or else the first of the usual ones."""
        if asked is None:
            if not usual:
                raise InputError(f"`table` has no metric to draw. Pass the result of `plm.{verb}`.")
            self.left_out(_MOST_METRICS, len(usual), "metrics: choose others with metrics=")
            return usual[:_MOST_METRICS]
        names = metric_names(asked)
        if absent := [name for name in names if name not in present]:
            raise unknown("metric in the table called", absent[0], present)
        return names

    @property
    def has_keys(self) -> bool:
        """Whether the table has segments, and not only models."""
        return self.results.keys.width > 0

    def segment_labels(self, longest: int = _LINE_LENGTH) -> dict[int, str]:
        """The names of the segments that are shown."""
        names = self.results.names()
        return dict(zip(names, labels_for(names.values(), longest), strict=True))

    def data(self, rows: pl.DataFrame, longest_label: int = _LINE_LENGTH) -> dict[str, Any]:
        """Rows as inline data, which Altair does not limit, with `position` to order segments."""
        labels, floats = self.segment_labels(longest_label), pl.selectors.float()
        positions = {segment: position for position, segment in enumerate(labels)}
        rows = rows.with_columns(
            pl.when(floats.is_finite()).then(floats.round_sig_figs(7)).name.keep(),
            model=pl.col("model").replace_strict(dict(enumerate(self.models))),
            segment=pl.col("segment").replace_strict(labels),
            position=pl.col("segment").replace_strict(positions),
        )
        return inline(rows if self.has_keys else rows.drop("segment", "position"))

    def looks(self, *, lines: bool) -> dict[str, Any]:
        """The channels that tell models apart: colour, and the dash or the marker."""
        variants: Sequence[Any] = DASHES if lines else SHAPES
        places = [divmod(index, len(COLOURS)) for index in range(len(self.models))]
        legend = self._legend(lines=lines)

        def channel(kind: Any, values: list[Any]) -> Any:
            return kind("model:N", scale=alt.Scale(domain=self.models, range=values), legend=legend)

        looks = {"color": channel(alt.Color, [COLOURS[colour] for _, colour in places])}
        if len(self.models) > len(COLOURS):
            name, kind = ("strokeDash", alt.StrokeDash) if lines else ("shape", alt.Shape)
            looks[name] = channel(kind, [variants[variant] for variant, _ in places])
        return looks

    def _legend(self, *, lines: bool) -> alt.Legend:
        letters = max(map(len, self.models)) + max(map(len, self.remarks))
        options: dict[str, Any] = {
            "columns": max(PANEL_WIDTH // (_LETTER_WIDTH * letters + _SYMBOL_WIDTH), 1),
            "labelExpr": f"datum.label + {json.dumps(self.remarks)}[datum.index]",
            "symbolStrokeWidth": 0,
        }
        if lines:
            options |= {"symbolType": "stroke", "symbolSize": 500, "symbolStrokeWidth": 2.5}
        return alt.Legend(title=None, **options)

    def tooltip(self, *fields: alt.Tooltip) -> list[alt.Tooltip]:
        """A tooltip that starts with the model and the segment."""
        names = ["model", "segment"] if self.has_keys else ["model"]
        return [*(alt.Tooltip(f"{name}:N", title=name.title()) for name in names), *fields]

    def finish(self, chart: Chart, title: str) -> Chart:
        """Give a chart its title, notes and style."""
        lines = [line for note in self.notes for line in textwrap.wrap(note, _LINE_LENGTH)]
        return styled(chart, alt.Title(title, subtitle=lines or alt.Undefined, fontSize=14))


def inline(rows: pl.DataFrame) -> dict[str, Any]:
    """Rows as a chart's data. Altair would copy a list at each step, and leaves a tuple alone."""
    return {"values": tuple(rows.to_dicts())}


def bounds(rows: pl.DataFrame, name: str) -> dict[str, pl.Expr]:
    """A column's interval as `lower` and `upper`, which are null if the table has none."""
    columns = {end: f"{name}_{end}" for end in ("lower", "upper")}
    return {
        end: (pl.col(column) if column in rows.columns else pl.lit(None)).cast(pl.Float64)
        for end, column in columns.items()
    }
