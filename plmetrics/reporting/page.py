"""Putting a report's findings, charts and tables on one HTML page."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any

import altair as alt
import jinja2
import vl_convert

from plmetrics.plot.words import counted
from plmetrics.reporting import models, scores
from plmetrics.reporting.figures import percent
from plmetrics.reporting.groups import Groups
from plmetrics.reporting.segments import Segments
from plmetrics.reporting.settings import settings
from plmetrics.reporting.tables import Tables


def render(tables: Tables, title: str, keywords: Mapping[str, Any]) -> str:
    """The whole page, with Vega inside it."""
    segments = Segments.of(tables)
    parts = [own for own in (segments, Groups.of(tables)) if own is not None]
    sections = [
        scores.curves(tables),
        models.section(tables),
        scores.confusion(tables),
        scores.calibration(tables),
        *(part.section() for part in parts),
    ]
    largest = tables.overall.sort("n", descending=True, maintain_order=True).row(0, named=True)
    share = percent(largest["prevalence"]) + " by weight" * (
        tables.request.rules.weight is not None
    )
    facts = [
        counted(largest["n"], "row"),
        f"{counted(largest['positives'], 'positive')} ({share})",
        counted(tables.overall.height, "model"),
        *([counted(segments.results.segments, "segment")] if segments else []),
        f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
    ]
    return _template().render(
        title=title,
        facts=facts,
        findings=[models.finding(tables), *(part.finding() for part in parts)],
        sections=sections,
        settings=settings(tables, keywords),
        vega=_vega(),
    )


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
    return environment.get_template("page.html")


@cache
def _vega() -> str:
    """The script that draws charts, for Altair's version of Vega-Lite."""
    version = ".".join(alt.SCHEMA_VERSION.split(".")[:2])
    return str(vl_convert.javascript_bundle(vl_version=version))  # type: ignore[call-arg]
