"""Synthetic inputs for reports, and ways to read a report back."""

import html
import re
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl

from plmetrics.reporting.page import findings_of
from plmetrics.reporting.reading import read_once
from plmetrics.reporting.request import Request
from plmetrics.reporting.tables import gather

SAMPLE = Path(__file__).parents[2] / "data" / "sample.parquet"
PAYMENTS = SAMPLE.with_name("payments.parquet")
AUDIT = {
    "label": "fraud",
    "scores": ["boosted", "linear", "legacy"],
    "by": "region",
    "sensitive": ["sex", "age"],
    "threshold": 0.1,
    "favorable": "unselected",
}


def words(path):
    """The text that a page shows, on one line."""
    markup = re.sub(r"<(script|style).*?</\1>", "", path.read_text("utf-8"), flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def tables_of(data, label="y", scores="a", **options):
    request = Request(data=data, label=label, scores=scores, **{"resamples": 50, **options})
    with read_once(request.checked()) as holding_rows:
        return gather(holding_rows)


def findings(data, **options):
    """A report's findings by topic, without drawing it."""
    # No finding reads the calibration, so it is not computed.
    with mock.patch("plmetrics.reporting.tables._calibration"):
        return {finding.topic: finding for finding in findings_of(tables_of(data, **options))}


def text_of(finding):
    return " ".join([finding.headline, *finding.details])


def binormal(rows, seed=0, **separations):
    """Labels `y`, and a score for each keyword, whose positives are shifted by its value."""
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < 0.3
    scores = {name: rng.normal(size=rows) + shift * y for name, shift in separations.items()}
    return pl.DataFrame({"y": y, "id": np.arange(rows), **scores})
