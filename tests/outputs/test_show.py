"""`plm.show`, in a terminal and in a notebook."""

import sys
from types import SimpleNamespace

import polars as pl
import pytest

import plmetrics as plm
from tests.support import scored


def test_every_column_is_shown_with_its_interval(capsys):
    table = plm.evaluate(scored(), "y", ["a", "b"], by="g", ci=0.95)
    plm.show(table.lazy(), max_rows=3)
    printed = capsys.readouterr().out
    for name in ("roc_auc", "average_precision"):
        assert (
            "{:.4f} [{:.4f}, {:.4f}]".format(*table[name, f"{name}_lower", f"{name}_upper"].row(0))
            in printed
        )
    assert printed.endswith("5 of 8 rows are left out. Raise `max_rows` to see them.\n")


def test_monitoring_shows_its_latest_periods(capsys):
    table = plm.monitor(scored(), "y", ["a", "b"], time=pl.col("id") // 100, every=None)
    plm.show(table.select("period", "model", "changed_at"), max_rows=4)
    *lines, _, note = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines[2:]] == ["4", "4", "5", "5"]
    assert note.startswith("The earliest 8 of 12 rows are left out.")


def test_any_selection_of_columns_is_shown(capsys):
    plm.show(pl.DataFrame({"value": [0.5], "lower": [0.25], "upper": [0.75]}))
    assert capsys.readouterr().out.endswith("0.5000 [0.2500, 0.7500]\n")


@pytest.mark.parametrize("metric", ["roc_auc", "auc", "gini"])
@pytest.mark.parametrize(("rows", "noticed"), [(600, True), (8, False)])
def test_only_a_significantly_backward_model_is_noticed(capsys, metric, rows, noticed):
    df = scored(rows).with_columns(credit=-pl.col("a"), guess="w")
    plm.show(plm.evaluate(df, "y", ["a", "credit", "guess"], by="g", metrics=metric))
    printed = capsys.readouterr().out
    assert printed.count("worse than chance") == ("'credit' ranks" in printed) == noticed


@pytest.mark.parametrize("verb", [plm.gains, plm.curves])
def test_curves_and_bands_show_a_backward_model_too(capsys, verb):
    df = scored().with_columns(credit=-pl.col("a"), guess="w")
    plm.show(verb(df, "y", ["a", "credit", "guess"], by="sex"))
    printed = capsys.readouterr().out
    assert (printed.count("worse than chance"), "'credit' ranks" in printed) == (1, True)


def test_a_notebook_gets_html_in_which_text_stays_text(monkeypatch, capsys):
    pages = []
    ipython = SimpleNamespace(
        get_ipython=lambda: SimpleNamespace(kernel=None),
        display=SimpleNamespace(display=lambda page, **_: pages.append(page["text/html"])),
    )
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    plm.show(plm.evaluate(scored(), "y", (-pl.col("a")).alias("<script>"), ci=0.9))
    (page,) = pages
    assert ("<script>" in page, page.count("&lt;script&gt;"), page.count("<td")) == (False, 2, 6)
    assert capsys.readouterr().out == ""


def test_a_figure_that_was_turned_into_text_is_shown(capsys):
    table = plm.evaluate(scored(), "y", "a").with_columns(roc_auc=pl.lit("good"))
    plm.show(table)
    assert "good" in capsys.readouterr().out
