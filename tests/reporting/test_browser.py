"""Reports in headless Chromium."""

import shutil

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

import plmetrics as plm
from tests.reporting.pages import AUDIT, SAMPLE, words
from tests.support import scored

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
HOSTILE = [
    "</script><script>window.hit=1</script>",
    "<img src=x onerror=window.hit=1>",
    "'\"\\ {{ 7*7 }} <!--",
    "constructor",
]


@pytest.fixture(scope="module")
def browser():
    if (program := shutil.which("chromium")) is None:
        pytest.skip("Chromium is not installed.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def visit(browser):
    """Open a file, wait for its charts, and fail on any console message or request."""
    page, faults = browser.new_page(offline=True), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda own: own.is_navigation_request() or faults.append(own.url))

    def open_file(path, charts):
        page.goto(path.as_uri())
        expect(page.locator("svg.marks")).to_have_count(charts, timeout=30_000)
        return page

    yield open_file
    page.close()
    assert faults == []


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A report on 10 models and 1,000 segments, all with long names."""
    path = tmp_path_factory.mktemp("large") / "report.html"
    models = [
        (pl.col("a") ** (i + 1)).alias(f"gradient boosting, candidate {i}") for i in range(10)
    ]
    store = pl.format("the store with the long name and the number {}.", pl.col("id") % 1000)
    rows = scored(30_000).with_columns(store=store)
    plm.report(rows, path, label="y", scores=models, by="store", sensitive=["sex", "g"])
    return path


def tooltip(page, dot):
    dot.dispatch_event("pointermove")
    return page.locator("#vg-tooltip-element")


def test_the_sample_is_drawn_offline_with_tooltips(visit, tmp_path):
    plm.report(SAMPLE, tmp_path / "report.html", **AUDIT)
    page = visit(tmp_path / "report.html", charts=5)
    roc = page.locator("figure").first
    assert roc.locator(".mark-line path").count() == 3
    shown = tooltip(page, roc.locator(".role-mark.mark-symbol path").nth(100))
    for line in ("boosted", "Threshold", "True positives"):
        expect(shown).to_contain_text(line)


def test_hostile_names_stay_text(visit, tmp_path):
    key = HOSTILE[1] + ".a[0]"
    rows = scored(800).select(
        pl.col("y").alias("<i>y"),
        pl.col("k").replace_strict(dict(enumerate(HOSTILE))).alias(key),
        **dict(zip(HOSTILE, "abca", strict=True)),
    )
    options = {"label": "<i>y", "scores": HOSTILE, "by": key, "sensitive": key, "title": HOSTILE[0]}
    plm.report(rows, tmp_path / "report.html", **options, baseline=HOSTILE[1])
    page = visit(tmp_path / "report.html", charts=5)
    dot = page.locator("figure").last.locator(".role-mark.mark-symbol path").nth(1)
    expect(tooltip(page, dot)).to_contain_text(HOSTILE[1])
    assert page.locator("h1").inner_text() == HOSTILE[0]
    assert page.locator(".matrix h3").all_inner_texts() == HOSTILE
    assert page.locator("img, i").count() == 0
    assert page.evaluate("() => window.hit") is None


def test_a_large_report_is_small_and_complete(large):
    assert large.stat().st_size < 5_000_000
    text = words(large)
    assert "The chart shows the 8 weakest of 1,000" in text
    assert all(f"the number {store}." in text for store in range(1000))


def test_a_large_report_fits_the_window_and_its_tables_filter(visit, large):
    page = visit(large, charts=5)
    assert page.evaluate("() => document.documentElement.scrollWidth <= innerWidth")
    grid = page.locator(".grid", has_text="ROC AUC by segment")
    grid.locator("input").fill("NUMBER 417.")
    assert grid.locator("tbody tr:not([hidden])").count() == 1
