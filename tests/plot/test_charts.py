"""What the charts draw, read from their specifications and from the files that they save."""

import datetime
import json
import subprocess
import sys
from decimal import Decimal
from functools import partial
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
import vl_convert

import plmetrics as plm
from tests.plot.reading import notes, points, texts
from tests.support import scored

ROWS = scored()
MODELS = {"label": "y", "scores": ["b", "a"]}
VERBS = {
    "roc": plm.curves,
    "pr": plm.curves,
    "decision": partial(plm.curves, metrics="net_benefit"),
    "gains": plm.gains,
    "trend": partial(plm.monitor, time="k", every=None),
    "calibration": plm.calibration,
    "segments": plm.evaluate,
    "fairness": lambda data, by=None, **options: plm.fairness(
        data, sensitive=by or "sex", threshold=0.5, **options
    ),
}
each_chart = pytest.mark.parametrize("name", VERBS)


def drawn(name, data=ROWS, **options):
    return getattr(plm.plot, name)(VERBS[name](data, **{**MODELS, **options}))


def test_roc_has_every_point_and_the_diagonal():
    table = plm.curves(ROWS.head(200), **MODELS)
    chart = plm.plot.roc(table.lazy())
    assert points(chart)["model", "tp", "fp"].equals(table["model", "tp", "fp"])
    assert points(chart)["threshold"].cast(pl.Float64).equals(table["threshold"])
    diagonal, _, dots = (layer["encoding"] for layer in chart.to_dict()["layer"])
    assert [diagonal[end]["datum"] for end in ("x", "y", "x2", "y2")] == [0, 0, 1, 1]
    assert {"threshold", "tp", "fp", "fn", "tn"} <= {line["field"] for line in dots["tooltip"]}


def test_the_area_under_the_steps_is_the_average_precision():
    options = {"label": "y", "scores": "a", "weight": "w"}
    rows = scored(digits=1)
    chart = plm.plot.pr(plm.curves(rows, **options))
    expected = plm.evaluate(rows, **options).row(0, named=True)
    svg = ElementTree.fromstring(vl_convert.vegalite_to_svg(chart.to_dict()))
    line = svg.find(".//{*}path[@aria-roledescription='line mark']").get("d")
    x, y = np.array([pair.split(",") for pair in line[1:].split("L")], float).T / chart.width
    assert np.trapezoid(1 - y, x) == pytest.approx(expected["average_precision"], abs=1e-4)
    assert chart.to_dict()["layer"][0]["encoding"]["y"]["field"] == "prevalence"
    assert points(chart)["prevalence"][0] == pytest.approx(expected["prevalence"])


def test_a_long_curve_keeps_the_points_of_max_points_in_any_row_order():
    rows = scored(50_000, prevalence=0.01)
    table = plm.curves(rows, **MODELS)
    expected = plm.curves(rows, **MODELS, max_points=400)["model", "tp", "fp"]
    assert points(plm.plot.pr(table))[expected.columns].equals(expected)
    shuffled = points(plm.plot.roc(table.sample(fraction=1, shuffle=True, seed=1)))
    assert sorted(shuffled[expected.columns].rows()) == sorted(expected.rows())


def test_calibration_and_segments_show_intervals_where_the_table_has_them():
    for name in ("calibration", "segments"):
        with_them, without = (drawn(name, by="g", ci=ci) for ci in (0.9, None))
        assert points(with_them).select((pl.col("lower") < pl.col("upper")).all()).item()
        assert "Lower bound" in with_them.to_json()
        assert points(without)["lower"].count() == 0


def test_segments_draws_the_chosen_metrics():
    table = plm.evaluate(ROWS, **MODELS, by="g", metrics=["tp", "f_beta:0.5", "ks"])
    chart = plm.plot.segments(table)
    assert points(chart)["value"].to_list() == pytest.approx(table["f_beta:0.5"].to_list())
    assert {"F-beta 0.5", "KS", "g: north"} <= {*texts(chart)}
    assert points(plm.plot.segments(table, metrics="tp"))["value"].equals(table["tp"])
    with pytest.raises(plm.InputError, match="Did you mean 'ks'"):
        plm.plot.segments(table, metrics="kss")


@pytest.mark.parametrize(("favorable", "lines"), [(None, [1]), ("selected", [1, 0.8])])
def test_only_the_impact_ratio_has_the_four_fifths_line(favorable, lines):
    chart = drawn("fairness", favorable=favorable, reference={"sex": "F"}, ci=0.95)
    places = (
        [layer["encoding"].get("x", {}) for layer in panel["layer"]]
        for panel in chart.to_dict()["hconcat"]
    )
    guides = [[x["datum"] for x in panel if "datum" in x] for panel in places]
    assert guides == [lines, [1], [1]]
    assert {"sex: F (reference)", "sex: M"} <= {*texts(chart)}


@each_chart
def test_many_segments_are_cut_with_a_note(name):
    chart = drawn(name, ROWS.with_columns(g=pl.col("id") % 100), by="g")
    datasets = chart.to_dict(validate=False)["datasets"].values()
    shown = len({row["segment"] for rows in datasets for row in rows})
    assert shown <= 30
    assert f"Showing {shown} of 100" in notes(chart)


def test_the_segments_that_are_kept_are_weak_beyond_their_noise():
    rows = scored(4000).with_columns(
        a=pl.when(g="south").then("c").otherwise("a"),
    )
    tiny = pl.DataFrame({"y": [1, 1, 0, 0], "a": [0.1, 0.5, 0.4, 0.9], "g": "tiny"})
    table = plm.evaluate(
        pl.concat([rows[tiny.columns], tiny]), label="y", scores="a", by="g", ci=0.95
    )
    assert points(plm.plot.segments(table, max_segments=1))["segment"].to_list() == ["g: south"]


@pytest.mark.parametrize(("name", "channel"), [("roc", "strokeDash"), ("segments", "shape")])
def test_no_two_models_look_alike(name, channel):
    chart = drawn(name, ROWS.head(30), scores=[pl.col("a").alias(f"m{i}") for i in range(30)])
    spec = chart.to_dict()
    layers = spec.get("hconcat", [spec])[0]["layer"]
    looks = next(layer["encoding"] for layer in layers if channel in layer["encoding"])
    pairs = zip(looks["color"]["scale"]["range"], looks[channel]["scale"]["range"], strict=True)
    assert len({*map(json.dumps, pairs)}) == 28
    assert "Showing 28 of 30 models" in notes(chart)


def test_slices_and_null_keys_in_long_format_each_get_a_panel():
    long = ROWS.with_columns(sex=pl.when(sex="F").then("sex")).unpivot(
        ["a", "b"], index=["y", "sex"], variable_name="model"
    )
    chart = drawn("roc", long, scores="value", by="model", slices=[[], "sex"])
    words = texts(chart)
    assert [word for word in words if word.startswith(("Overall", "sex"))] == [
        "Overall",
        "sex: F",
        "sex: (missing)",
    ]
    assert {"a", "b"} <= {*words}


@pytest.mark.parametrize(
    "values",
    [
        [datetime.date(2024, 1, 1), None],
        [datetime.timedelta(1), datetime.timedelta(2)],
        [Decimal("1.5"), Decimal("2.5")],
        [float("nan"), float("inf")],
        [b"\xff", b""],
        [[1], [1, 2]],
        [{"a": 1}, {"a": 2}],
        ["(missing)", None],
        ["x" * 99 + "a" + "x" * 99, "x" * 199],
        pl.Series(["u", "v"], dtype=pl.Categorical),
    ],
    ids=lambda values: str(pl.Series(values).dtype.base_type()),
)
def test_keys_of_any_dtype_stay_apart(values):
    rows = ROWS.head(60).with_columns(key=pl.Series(values).gather(np.arange(60) % 2))
    assert points(drawn("pr", rows, by="key"))["segment"].n_unique() == 2


@pytest.mark.parametrize("key", ["segment", "slice", "index", "^.*$", "0"])
def test_a_key_may_have_any_name(key):
    rows = ROWS.head(60).rename({"sex": key})
    for name in ("roc", "segments"):
        assert {*points(drawn(name, rows, by=key))["segment"]} == {f"{key}: F", f"{key}: M"}


@each_chart
def test_odd_names_are_drawn_as_they_are_and_cannot_end_a_script(name):
    key, models = "a.b[0]:Q", ["'\"\\ </script>", "constructor", "__proto__", "<!--"]
    rows = ROWS.head(60).select(
        "y", "k", pl.lit("</b>\x00").alias(key), **dict.fromkeys(models, "a")
    )
    chart = drawn(name, rows, scores=models, by=key)
    spec = chart.to_json(validate=False)
    words = texts(chart)
    assert {*models} <= {*words}
    assert any(word.startswith(f"{key}: </b>") for word in words)
    assert "</" not in spec
    assert "<!" not in spec


@each_chart
def test_one_class_is_drawn_without_failing(name):
    assert "a" in texts(drawn(name, ROWS.head(40).with_columns(y=0)))


def test_charts_save_as_png_svg_and_html(tmp_path):
    chart = drawn("roc", ROWS.head(40))
    for suffix, start in {"png": b"\x89PNG", "svg": b"<svg", "html": b"<!DOCTYPE html>"}.items():
        chart.save(tmp_path / f"chart.{suffix}")
        assert (tmp_path / f"chart.{suffix}").read_bytes().startswith(start)


@each_chart
def test_the_wrong_table_is_refused(name):
    draw = getattr(plm.plot, name)
    for table in (ROWS, plm.compare(ROWS, **MODELS).lazy(), "scores.parquet"):
        with pytest.raises(plm.InputError, match=r"Pass the result of `plm\.\w+"):
            draw(table)
    with pytest.raises(plm.InputError, match="no rows"):
        draw(VERBS[name](ROWS, **MODELS).clear())


def test_altair_loads_late_and_its_absence_gives_the_install_command():
    script = """
import sys, plmetrics as plm
assert "altair" not in sys.modules
sys.modules["altair"] = None
for use in (lambda: plm.plot, lambda: plm.report(None, "report.html", label="y", scores="p")):
    try:
        use()
    except ImportError as error:
        print(error)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.count("pip install 'plmetrics[plot]'") == 2


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_a_trend_has_numbered_text_in_the_order_of_time(dtype):
    rows = scored(1200).with_columns(week=pl.format("week {}", pl.col("id") % 12).cast(dtype))
    chart = plm.plot.trend(plm.monitor(rows, None, "a", time="week", every=None))
    weeks = [text for text in texts(chart) if text.startswith("week")]
    assert weeks == [f"week {number}" for number in range(12)]


def test_the_days_of_a_trend_name_their_month():
    rows = scored(1200).with_columns(day=pl.date(2025, 1, 10) + pl.duration(days=pl.col("id") % 10))
    assert "Jan 14" in texts(plm.plot.trend(plm.monitor(rows, None, "a", time="day")))
