"""`fairness` and `fairness_gaps`, against Fairlearn and brute force."""

from functools import partial

import fairlearn.metrics as fl
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import precision_score

import plmetrics as plm
from plmetrics.tables.gaps import split_keys
from tests import oracles
from tests.support import assert_same, scored

audit = partial(plm.fairness, label="y", scores="a", sensitive="g", threshold=0.5)
CROSSED = ["bpsn_auc", "bnsp_auc"]
RATES = {
    "selection_rate": fl.selection_rate,
    "recall": fl.true_positive_rate,
    "fpr": fl.false_positive_rate,
    "fnr": fl.false_negative_rate,
    "precision": precision_score,
}


def counted(**groups):
    """Rows from each group's numbers of true and false positives and false and true negatives."""
    cells = [(1, 1.0), (0, 1.0), (1, 0.0), (0, 0.0)]
    rows = [
        (name, *cell)
        for name, counts in groups.items()
        for cell, count in zip(cells, counts, strict=True)
        for _ in range(count)
    ]
    return pl.DataFrame(rows, ["g", "y", "a"], orient="row")


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("keys", [["g"], ["g", "sex"]])
def test_rates_and_gaps_are_fairlearns(keys, weight):
    df = scored(1500)
    table = audit(df, sensitive=[keys], weight=weight)
    given = {"y_true": df["y"].to_numpy(), "y_pred": (df["a"] >= 0.5).cast(int).to_numpy()}
    given["sensitive_features"] = df.select(keys).to_pandas()
    weights = {"sample_weight": df[weight].to_numpy()} if weight else {}
    frame = fl.MetricFrame(metrics=RATES, sample_params=dict.fromkeys(RATES, weights), **given)
    np.testing.assert_allclose(table.select(*RATES).to_numpy(), frame.by_group.to_numpy())

    gaps = plm.fairness_gaps(table, min_size=0).row(0, named=True)
    for kind in ("difference", "ratio"):
        for parity in ("demographic_parity", "equal_opportunity", "equalized_odds"):
            name = f"{parity}_{kind}"
            assert gaps[name] == pytest.approx(getattr(fl, name)(**given, **weights))
        assert gaps[f"predictive_parity_{kind}"] == pytest.approx(
            getattr(frame, kind)()["precision"]
        )
    assert gaps["roc_auc_range"] == pytest.approx(np.ptp(table["roc_auc"].to_numpy()))
    assert (gaps["groups"], gaps["groups_excluded"]) == (table.height, 0)


def test_the_table_extends_that_of_evaluate():
    options = {"scores": ["a", "b"], "by": "k", "metrics": ["recall", "f1"], "ci": 0.9}
    df, slices = scored(), ["g", ["g", "sex"]]
    plain = plm.evaluate(df, label="y", slices=slices, resamples=20, **options)
    assert_same(audit(df, sensitive=slices, resamples=20, **options)[plain.columns], plain)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("digits", [None, 1])
def test_crossed_areas_count_the_pairs_across_a_border(digits, weight):
    df = scored(240, digits=digits).with_columns(pl.col("g").replace("west", None))
    table = audit(df, scores=["a", "b"], by="sex", metrics=CROSSED, weight=weight, ci=0.95)
    assert table.height == 16
    for row in table.iter_rows(named=True):
        for name, label in zip(CROSSED, (0, 1), strict=True):
            inside = pl.col("g").eq_missing(row["g"])
            own = df.filter(inside == (pl.col("y") == label), sex=row["sex"])
            y, score = own["y"], own[row["model"]]
            expected = oracles.reference("roc_auc", y, score, weight and own[weight])
            assert row[name] == pytest.approx(expected)
            if min(y.sum(), len(y) - y.sum()) < 2:
                assert row[f"{name}_se"] is None
            elif weight is None:
                assert row[f"{name}_se"] ** 2 == pytest.approx(oracles.delong(y, score).item())


def test_a_lone_group_has_no_border():
    table = audit(scored().filter(g="north"), metrics=CROSSED, weight="w", ci=0.9)
    assert set(table.select("^b..._auc(_se|_lower|_upper)?$").row(0)) == {None}


def test_weights_and_long_format_follow_the_usual_laws():
    df = scored(300, digits=2)
    call = partial(audit, metrics=["recall", "roc_auc", *CROSSED], favorable="selected", ci=0.9)
    assert_same(call(df, weight=pl.col("w") * 1e-6), call(df, weight="w"), 1e-9)

    df = df.with_columns(k=pl.col("k") * pl.when(g="west").then(30).otherwise(1))
    repeated = df[[row for row, times in enumerate(df["k"]) for _ in range(times)]]
    tables = call(df, weight="k", weight_kind="frequency"), call(repeated)
    assert_same(*(own.drop("n", "positives") for own in tables), 1e-9)

    long = df.unpivot(["a", "b"], index=["y", "g"], variable_name="model")
    assert_same(call(long, scores="value", by="model"), call(df, scores=["a", "b"]))


def references(df, **options):
    table = audit(df, **options).filter("is_reference")
    return table.select(table.columns[: table.columns.index("model")]).rows()


def test_a_slice_that_is_not_fully_named_takes_its_largest_group():
    df = scored().with_columns(sex=pl.when(pl.col("id") % 3 > 0).then(pl.lit("M")).otherwise("sex"))
    options = {"sensitive": ["g", "sex", ["g", "sex"]]}
    assert references(df, reference={"sex": "F"}, **options) == [
        ("g", "north", None),
        ("sex", None, "F"),
        ("g,sex", "north", "M"),
    ]
    named = references(df, reference={"sex": "F", "g": "east"}, **options)
    assert named[2] == ("g,sex", "east", "F")


def test_a_null_attribute_is_a_group_but_never_the_default_reference():
    df = scored().with_columns(pl.col("g").replace("north", None))
    table = audit(df)
    assert table["g"].to_list() == ["east", "south", "west", None]
    assert table["is_reference"].to_list() == [False, True, False, False]
    assert table["recall_difference"].null_count() == 0
    assert plm.fairness_gaps(table, min_size=0)["groups"].item() == 4


def test_the_reference_is_the_same_in_every_segment_or_absent():
    df = scored().remove(pl.col("id") > 30, g="north", k=1).remove(g="north", k=2)
    assert references(df, by="k") == [("g", k, "north") for k in (0, 1, 3)]
    absent = audit(df, by="k", ci=0.9).filter(k=2)
    assert absent.height == 3
    assert all(own.is_null().all() for own in absent.select("^.*_(difference|ratio).*$"))


def test_a_difference_has_newcombes_interval():
    # 56 of 70 against 48 of 80, from Wilson's bounds (0.6918, 0.8770) and (0.4905, 0.7004).
    table = audit(counted(x=(56, 0, 14, 0), y=(48, 0, 32, 0)), metrics="recall", ci=0.95)
    own, reference = table.select("^recall_difference.*$").rows()
    se = (0.8 * 0.2 / 70 + 0.6 * 0.4 / 80) ** 0.5
    assert own == pytest.approx((0.2, se, 0.0524, 0.3339), abs=1e-4)
    assert reference == (0, 0, 0, 0)


def test_the_bounds_of_a_ratio_are_where_a_scaled_difference_stops_covering_zero():
    table = audit(counted(x=(7, 0, 5, 0), y=(18, 0, 32, 0)), metrics="recall", ci=0.95)
    (a, a_low, a_high), (b, b_low, b_high) = table.select("^recall(_lower|_upper)?$").rows()
    ratio, _, lower, upper = table.select("^recall_ratio.*$").row(0)
    assert ratio == pytest.approx(a / b)
    assert a - lower * b == pytest.approx(np.hypot(a - a_low, lower * (b_high - b)))
    assert upper * b - a == pytest.approx(np.hypot(a_high - a, upper * (b - b_low)))


def test_a_rate_of_zero_has_a_ratio_only_above_the_line():
    call = partial(audit, counted(x=(0, 0, 9, 0), y=(5, 0, 5, 0)), metrics="recall", ci=0.95)
    ratio, _, lower, upper = call().select("^recall_ratio.*$").row(0)
    assert (ratio, lower) == (0, 0)
    assert 0.5 < upper < 1
    assert call(reference={"g": "x"}).select("^recall_ratio.*$").rows() == [(None,) * 4] * 2


@pytest.mark.parametrize(
    ("favorable", "rates"), [("selected", (0.2, 0.5)), ("unselected", (0.8, 0.5))]
)
def test_the_impact_ratio_is_of_the_favourable_outcome(favorable, rates):
    table = audit(counted(x=(1, 1, 3, 5), y=(6, 4, 2, 8)), favorable=favorable)
    assert table["favorable_rate"].to_list() == pytest.approx(rates)
    assert table["impact_ratio"].to_list() == pytest.approx([rates[0] / rates[1], 1])


def test_a_gap_that_cannot_be_measured_is_null():
    table = audit(counted(x=(10, 5, 10, 25), y=(0, 10, 0, 40)))
    assert table["recall"].to_list() == [0.5, None]
    gaps = plm.fairness_gaps(table).row(0, named=True)
    assert gaps["demographic_parity_difference"] == pytest.approx(0.1)
    assert (gaps["groups"], gaps["groups_excluded"]) == (2, 1)
    unknown = ["equal_opportunity_difference", "equalized_odds_difference", "roc_auc_range"]
    assert [gaps[name] for name in unknown] == [None] * 3


def test_a_tiny_group_keeps_its_row_and_is_counted_out_of_the_gaps():
    table = audit(counted(x=(10, 5, 10, 10), y=(6, 9, 14, 1), z=(1, 0, 0, 1)))
    assert table["n"].to_list() == [35, 30, 2]
    for min_size, expected in {2: (0.7, 3, 0), 30: (0.2, 3, 1), 31: (None, 3, 2)}.items():
        gaps = plm.fairness_gaps(table, min_size)
        figures = gaps.select("equal_opportunity_difference", "groups", "groups_excluded")
        assert figures.row(0) == pytest.approx(expected)


def test_a_gap_is_null_when_the_table_lacks_its_metric():
    gaps = plm.fairness_gaps(audit(scored(), metrics="recall"))
    measured = [own.name for own in gaps.select(pl.col(pl.Float64)) if not own.has_nulls()]
    assert measured == ["equal_opportunity_difference", "equal_opportunity_ratio"]


def test_lazy_gaps_have_a_schema_before_any_row_is_read():
    df, reads = scored(), []
    watched = pl.col("a").map_batches(lambda own: reads.append(len(own)) or own, pl.Float64)
    call = partial(audit, sensitive=["g", ["g", "sex"]], by="k")
    eager, lazy = (
        plm.fairness_gaps(call(df)),
        plm.fairness_gaps(call(df.lazy().with_columns(watched))),
    )
    assert eager.columns[:3] == ["slice", "k", "model"]
    assert lazy.collect_schema() == eager.schema
    assert not reads
    assert_same(lazy, eager)
    assert reads


@pytest.mark.parametrize("lazy", [False, True])
def test_gaps_of_a_filtered_table(lazy):
    df, call = scored(), partial(audit, sensitive=["g", "sex"], by="k")
    table = call(df.lazy() if lazy else df).filter(slice="sex")
    gaps = plm.fairness_gaps(table)
    assert isinstance(gaps, type(table))
    assert_same(gaps, plm.fairness_gaps(call(df)).filter(slice="sex"))
    assert split_keys(table.lazy().collect()) == (["k"], ["g", "sex"])


def test_gaps_keep_a_segment_key_that_is_all_null():
    table = audit(scored().with_columns(k=pl.lit(None, pl.String)), by="k")
    assert plm.fairness_gaps(table).columns[:3] == ["slice", "k", "model"]


def test_a_group_whose_rows_are_all_dropped_keeps_its_row():
    df = scored().with_columns(pl.when(pl.col("g") != "west").then("a"))
    call = partial(audit, metrics=["recall", *CROSSED], missing="drop", ci=0.9)
    for table in (call(df), call(df.filter(g="west"))):
        assert table.filter(g="west").select("n", "recall", *CROSSED).rows() == [(0, *[None] * 3)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": None}, "needs `threshold`"),
        ({"favorable": "yes"}, "`favorable`"),
        ({"reference": "north"}, "Use a mapping"),
        ({"reference": {"sex": "M"}}, "no sensitive attribute"),
        ({"reference": {"g": "North"}}, "'North' for 'g', whose values are 'east', 'north'"),
        ({"metrics": "bpsn"}, "Did you mean 'bpsn_auc'"),
        ({"sensitive": []}, "`sensitive` is empty"),
    ],
)
def test_bad_input_is_explained(options, message):
    with pytest.raises(plm.InputError, match=message):
        audit(scored(100), **options)


def test_gaps_need_a_table_from_fairness():
    with pytest.raises(plm.InputError, match="Pass the result"):
        plm.fairness_gaps(scored(10))
