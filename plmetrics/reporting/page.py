"""Putting a report's findings, charts and tables on one HTML page."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any

import altair as alt
import jinja2
import vl_convert

from plmetrics.plot.style import Chart
from plmetrics.plot.words import counted
from plmetrics.reporting.blocks import Finding, Section
from plmetrics.reporting.glossary import Glossary
from plmetrics.reporting.request import USUAL_LEVEL
from plmetrics.reporting.settings import settings_of, what_is_positive
from plmetrics.reporting.tables import Tables
from plmetrics.reporting.topics import (
    audit,
    backwards,
    control,
    dropped,
    fairness,
    models,
    samples,
    scores,
    segments,
    slices,
    trend,
    winner,
)
from plmetrics.reporting.wording import percent

MOST_BYTES = 5_000_000
# The rows that a table may have. Each further limit is tried only if the page is too large.
_ROW_LIMITS = (2000, 1000, 500, 200, 50, 10)


def findings_of(tables: Tables) -> list[Finding]:
    """The findings that apply, in the order of the page."""
    of_ranking = (topic.finding(tables) for topic in (samples, trend, segments, slices))
    findings = [
        winner.finding(tables),
        dropped.finding(tables),
        *(backwards.with_caveat(tables, finding) for finding in of_ranking),
        fairness.finding(tables),
    ]
    return [finding for finding in findings if finding is not None]


def sections_of(tables: Tables) -> list[Section]:
    """The sections that apply, in the order of the page."""
    makers = (
        *(scores.curves, models.section, samples.section, trend.section, control.section),
        *(scores.confusion, scores.calibration, segments.section, slices.section, audit.section),
    )
    return [section for make in makers if (section := make(tables)) is not None]


def render(tables: Tables, title: str, typed: Mapping[str, str]) -> bytes:
    """The whole page, with Vega inside it. `typed` has settings in the user's own words."""
    request = tables.request
    glossary = Glossary(request.ci or USUAL_LEVEL)
    content = {
        "title": title,
        "facts": _facts(tables),
        "positive": what_is_positive(request, typed),
        "findings": [
            (finding, glossary.explain([finding.headline, *finding.details]))
            for finding in findings_of(tables)
        ],
        "sections": [
            (section, glossary.explain(_texts_of(section))) for section in sections_of(tables)
        ],
        "settings": settings_of(request, typed),
        "vega": _vega(),
    }
    for most_rows in _ROW_LIMITS:
        page = _template().render(content, most_rows=most_rows).encode(errors="replace")
        if len(page) < MOST_BYTES:
            break
    return page


def _facts(tables: Tables) -> list[str]:
    """The sizes under the heading. Where models differ in their rows, those of the largest."""
    largest = tables.overall.sort("n", descending=True).unique("sample", keep="first")
    positives = counted(int(largest["positives"].sum()), "positive")
    facts = [counted(int(largest["n"].sum()), "row")]
    if tables.roster.samples is None:
        weighted = "" if tables.request.weight is None else " by weight"
        facts.append(f"{positives} ({percent(largest['prevalence'].item())}{weighted})")
    else:
        facts += [positives, counted(largest.height, "sample")]
    facts.append(counted(len(tables.roster.models), "model"))
    return [*facts, f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"]


def _texts_of(section: Section) -> Iterator[str]:
    yield from section.text
    for grid in section.grids if section.control is None else section.control.gains:
        yield from (grid.caption, *grid.header)


def _packed(chart: Chart) -> dict[str, Any]:
    """A chart's specification, whose data does not repeat a field's or a model's name in each row.

    A data set becomes its fields, its models, and rows of values in which `model` is a position.
    """
    spec = chart.to_dict(validate=False)
    for name, rows in spec["datasets"].items():
        fields = list(rows[0]) if rows else []
        models = list(dict.fromkeys(row.get("model") for row in rows))
        values = [
            [models.index(value) if field == "model" else value for field, value in row.items()]
            for row in rows
        ]
        spec["datasets"][name] = {"fields": fields, "models": models, "rows": values}
    return spec


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("plmetrics.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters["packed"] = _packed
    return environment.get_template("page.html")


@cache
def _vega() -> str:
    """The script that draws charts, for Altair's version of Vega-Lite."""
    version = ".".join(alt.SCHEMA_VERSION.split(".")[:2])
    return str(vl_convert.javascript_bundle(vl_version=version))  # type: ignore[call-arg]
