"""Reports in headless Chromium. Pages are costly to draw, so the tests share a few."""

import shutil
import subprocess
from contextlib import contextmanager

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

import plmetrics as plm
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
HEBREW = ["אלף", "בית"]
MODELS = [f"gradient boosting with many trees, candidate {number}" for number in range(10)]
# Each further candidate has more of the useless score `c`.
STORES = (
    scored(4000)
    .select(
        "y",
        store=pl.format("the store with a long name and the number {}", pl.col("id") % 60),
        **{
            name: ((10 - number) * pl.col("a") + number * pl.col("c")) / 10
            for number, name in enumerate(MODELS)
        },
    )
    .cast({MODELS[9]: pl.Float32})
)
CREDIT = scored(900).with_columns(
    (850 - 550 * pl.col(column)).cast(pl.Int32).alias(name)
    for column, name in zip("ab", HEBREW, strict=True)
)


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    """Write a report and open it. Any console message or request fails the tests."""
    if (program := shutil.which("chromium")) is None:
        pytest.skip("Chromium is not installed.")

    @contextmanager
    def open_report(data, device, **options):
        path = tmp_path_factory.mktemp("report") / "report.html"
        plm.report(data, path, resamples=50, **options)
        assert path.stat().st_size < 5_000_000
        page, faults = browser.new_page(offline=True, **device), []
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.is_navigation_request() or faults.append(sent.url))
        page.goto(path.as_uri())
        charts = page.locator("figure").count()
        expect(page.locator("svg.marks")).to_have_count(charts, timeout=60_000)
        yield page
        page.close()
        assert faults == []

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield open_report


@pytest.fixture(scope="module")
def desktop(visit):
    """Ten models and 60 segments, all with long names."""
    with visit(STORES, {}, label="y", scores=MODELS, by="store", metrics="roc_auc") as page:
        yield page


@pytest.fixture(scope="module")
def phone(visit):
    """Credit scores with right-to-left names, and every kind of chart."""
    device = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
    options = {"by": pl.format("a region with a name that goes on: {}", "g"), "sensitive": "sex"}
    options |= {"time": "k", "every": None, "lower_is_positive": True, "threshold": 600}
    with visit(CREDIT, device, label="y", scores=HEBREW, **options) as page:
        yield page


def shown_counts(page):
    cells = (page.locator(f"#control [data-show={name}]") for name in ("tp", "fp", "fn", "tn"))
    return [int(cell.inner_text().replace(",", "")) for cell in cells]


def true_counts(rows, selected):
    cells = [(1, True), (0, True), (1, False), (0, False)]
    return [rows.filter(selected == is_selected, y=y).height for y, is_selected in cells]


def column_of(grid, index):
    cells = grid.locator(f"tbody tr:not([hidden]) td:nth-child({index + 1})")
    return cells.evaluate_all("cells => cells.map(cell => cell.firstChild.textContent)")


def test_a_threshold_or_a_number_of_alerts_gives_the_exact_counts(desktop):
    control, score = desktop.locator("#control"), pl.col(MODELS[3])
    control.get_by_label("Model").select_option(MODELS[3])
    control.get_by_role("spinbutton", name="Threshold").fill("0.37")
    assert shown_counts(desktop) == true_counts(STORES, score >= 0.37)
    expect(control.get_by_label("Alerts")).to_have_value(str(sum(shown_counts(desktop)[:2])))
    expect(control.locator(".gains:visible h3")).to_contain_text(MODELS[3])

    control.get_by_label("Alerts").fill("500")
    assert shown_counts(desktop) == true_counts(STORES, score.rank(descending=True) <= 500)
    threshold = float(control.get_by_role("spinbutton", name="Threshold").input_value())
    assert STORES.filter(score >= threshold).height == 500

    control.get_by_role("spinbutton", name="Threshold").fill("0.370123")
    expect(control.get_by_role("status").first).to_contain_text("has no counts for 0.370123")


def test_the_control_follows_lower_scores_and_says_when_ties_prevent_a_count(phone):
    control, score = phone.locator("#control"), pl.col(HEBREW[0])
    assert shown_counts(phone) == true_counts(CREDIT, score <= 600)
    control.get_by_role("spinbutton", name="Threshold").fill("512.5")
    assert shown_counts(phone) == true_counts(CREDIT, score <= 512.5)
    impossible = min(set(range(1, 900)) - set(CREDIT[HEBREW[0]].rank("max")))
    control.get_by_label("Alerts").fill(str(impossible))
    expect(control.get_by_role("status").first).to_contain_text("No threshold gives exactly")


def test_a_threshold_is_rounded_to_the_dtype_of_the_scores(desktop):
    control, scores = desktop.locator("#control"), STORES[MODELS[9]]
    control.get_by_label("Model").select_option(MODELS[9])
    typed = scores.max() + 1e-10
    control.get_by_role("spinbutton", name="Threshold").fill(str(typed))
    expected = plm.evaluate(STORES, "y", MODELS[9], threshold=typed)["tp", "fp", "fn", "tn"].row(0)
    assert shown_counts(desktop) == list(expected)
    assert sum(expected[:2]) == 1


def test_a_table_sorts_both_ways_by_figure_and_by_name(desktop):
    grid = desktop.locator(".grid", has_text="ROC AUC by segment")
    for is_descending in (False, True):
        grid.locator("th").nth(4).click()
        figures = [float(text) for text in column_of(grid, 4)]
        assert figures == sorted(figures, reverse=is_descending)
    grid.locator("th").first.press("Enter")
    assert [int(name.split()[-1]) for name in column_of(grid, 0)] == list(range(60))


def test_the_filter_matches_names_only_and_says_what_it_does(desktop):
    grid = desktop.locator(".grid", has_text="ROC AUC by segment")
    for typed in ("44", "  NUMBER   44 "):
        grid.locator("input").fill(typed)
        assert column_of(grid, 0) == ["store: the store with a long name and the number 44"]
    grid.locator("input").fill("0.7")
    expect(grid.get_by_role("status")).to_have_text("Filtered: no name matches “0.7”.")
    grid.locator("input").fill("")
    assert len(column_of(grid, 0)) == 60


def test_legends_tell_long_names_apart_and_give_the_areas(desktop):
    labels = desktop.locator("figure").first.locator(".role-legend-label").all_text_contents()
    areas = plm.evaluate(STORES, "y", MODELS)["roc_auc"]
    assert [label.split("candidate ")[1] for label in labels] == [
        f"{number} (AUC {area:.3f})" for number, area in enumerate(areas)
    ]


def test_print_keeps_every_column_and_shows_the_filter(desktop, tmp_path):
    if shutil.which("pdftotext") is None:
        pytest.skip("Poppler is not installed.")
    grid = desktop.locator(".grid", has_text="ROC AUC by segment")
    grid.locator("input").fill("number 44")
    figures = [column_of(grid, index)[0] for index in range(1, 13)]
    desktop.pdf(path=tmp_path / "report.pdf", format="A4")
    command = ["pdftotext", "-layout", tmp_path / "report.pdf", "-"]
    text = " ".join(subprocess.check_output(command, text=True).split())
    assert " ".join(figures) in text
    assert "1 of 60 rows match “number 44”" in text
    assert text.count("Gains, from the most positive scores on") == len(MODELS)


def test_on_a_phone_charts_are_legible_and_the_pinned_column_is_narrow(phone):
    assert phone.evaluate("() => document.documentElement.scrollWidth") <= 390
    sizes = phone.locator("svg.marks text").evaluate_all(
        "texts => texts.map(text => parseFloat(getComputedStyle(text).fontSize)"
        " * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b))"
    )
    assert min(sizes) >= 9.5
    pinned = phone.locator(".grid tbody tr:first-child td:first-child")
    assert max(pinned.evaluate_all("cells => cells.map(cell => cell.offsetWidth)")) <= 130


def test_a_tap_near_a_curve_shows_its_tooltip(phone):
    chart = phone.locator("figure").first
    chart.scroll_into_view_if_needed()
    box = chart.locator(".role-mark.mark-symbol path").nth(100).bounding_box()
    phone.touchscreen.tap(box["x"] - 8, box["y"] - 8)
    tooltip = phone.locator("#vg-tooltip-element")
    expect(tooltip).to_be_visible()
    expect(tooltip).to_contain_text("True positives")


def test_right_to_left_names_keep_their_places(phone):
    places = phone.locator("#settings dd", has_text=HEBREW[0]).evaluate(
        """(cell, names) => names.map(name => {
            const range = new Range(), start = cell.firstChild.data.indexOf(name);
            range.setStart(cell.firstChild, start), range.setEnd(cell.firstChild, start + 1);
            return range.getBoundingClientRect().x;
        })""",
        HEBREW,
    )
    assert places[0] < places[1]


def test_hostile_names_stay_text(visit):
    key = HOSTILE[1] + ".a[0]"
    rows = scored(60).select(
        pl.col("y").alias("<i>y"),
        pl.col("k").replace_strict(dict(enumerate(HOSTILE))).alias(key),
        **dict(zip(HOSTILE, "abca", strict=True)),
    )
    options = {"label": "<i>y", "scores": HOSTILE, "by": key, "sensitive": key, "title": HOSTILE[0]}
    options |= {"time": pl.col(key).cast(pl.Enum(HOSTILE)), "every": None}
    options |= {"settings": {HOSTILE[1]: HOSTILE[0]}}
    with visit(rows, {}, **options, baseline=HOSTILE[1], metrics="roc_auc") as page:
        dot = page.locator("figure").last.locator(".role-mark.mark-symbol path").nth(1)
        dot.dispatch_event("pointermove")
        expect(page.locator("#vg-tooltip-element")).to_contain_text(HOSTILE[1])
        assert page.locator("h1").inner_text() == HOSTILE[0]
        assert page.locator(".matrix h3").all_inner_texts() == HOSTILE
        assert page.locator("img, i").count() == 0
        assert page.evaluate("() => window.hit") is None


def test_a_table_below_the_screen_is_drawn_for_a_picture_of_the_whole_page(desktop):
    desktop.evaluate("() => scrollTo(0, 0)")
    cell = desktop.locator(".long td").last
    assert (
        cell.evaluate("cell => getComputedStyle(cell.closest('.long')).contentVisibility")
        == "visible"
    )
