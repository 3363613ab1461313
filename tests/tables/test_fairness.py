"""`fairness`, against Fairlearn and brute force."""

from functools import partial
from unittest import mock

import fairlearn.metrics as fl
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import precision_score

import plmetrics as plm
from plmetrics.tables import segment_ranges
from tests import oracles
from tests.support import assert_same, scored, small_parts
from tests.tables.audits import audit, counted

SUBGROUP_AUCS = ["bpsn_auc", "bnsp_auc"]
RATES = {
    "selection_rate": fl.selection_rate,
    "recall": fl.true_positive_rate,
    "fpr": fl.false_positive_rate,
    "fnr": fl.false_negative_rate,
    "precision": precision_score,
}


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
def test_subgroup_aucs_count_the_pairs_across_a_border(digits, weight):
    df = scored(240, digits=digits).with_columns(pl.col("g").replace("west", None))
    table = audit(df, scores=["a", "b"], by="sex", metrics=SUBGROUP_AUCS, weight=weight, ci=0.95)
    assert table.height == 16
    plain = audit(df, scores=["a", "b"], by="sex", metrics=SUBGROUP_AUCS, weight=weight)
    assert_same(plain, table[plain.columns])
    for row in table.iter_rows(named=True):
        for name, label in zip(SUBGROUP_AUCS, (0, 1), strict=True):
            inside = pl.col("g").eq_missing(row["g"])
            pairs = df.filter(inside == (pl.col("y") == label), sex=row["sex"])
            y, score = pairs["y"], pairs[row["model"]]
            expected = oracles.reference("roc_auc", y, score, weight and pairs[weight])
            assert row[name] == pytest.approx(expected)
            if min(y.sum(), len(y) - y.sum()) < 2:
                assert row[f"{name}_se"] is None
            elif weight is None:
                assert row[f"{name}_se"] ** 2 == pytest.approx(oracles.delong(y, score).item())


def test_a_lone_group_has_no_border():
    table = audit(scored().filter(g="north"), metrics=SUBGROUP_AUCS, weight="w", ci=0.9)
    assert set(table.select("^b..._auc(_se|_lower|_upper)?$").row(0)) == {None}


def test_weights_and_long_format_follow_the_usual_laws():
    df = scored(300, digits=2)
    call = partial(
        audit, metrics=["recall", "roc_auc", *SUBGROUP_AUCS], favorable="selected", ci=0.9
    )
    assert_same(call(df, weight=pl.col("w") * 1e-6), call(df, weight="w"), 1e-9)

    df = df.with_columns(k=pl.col("k") * pl.when(g="west").then(30).otherwise(1))
    repeated = df[[row for row, times in enumerate(df["k"]) for _ in range(times)]]
    assert_same(call(df, weight="k", weight_kind="frequency"), call(repeated), 1e-9)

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
    assert all(column.is_null().all() for column in absent.select("^.*_(difference|ratio).*$"))


@pytest.mark.parametrize(
    "options",
    [
        {"favorable": "selected", "metrics": ["recall", "bpsn_auc"], "ci": 0.9},
        {"reference": {"g": "west", "sex": "F"}, "metrics": "fpr", "cluster": "id", "ci": 0.9},
        {"weight": "w", "weight_kind": "frequency", "metrics": "fpr"},
    ],
)
def test_a_table_too_large_for_memory_is_made_in_ranges_of_segments(options):
    # The largest group of all is not the largest in the first segments.
    df = scored(3000).with_columns(k=pl.col("id") // 10, id=pl.col("id") % 700)
    df = df.with_columns(g=pl.when(pl.col("k") < 70).then(pl.lit("south")).otherwise("g"))
    options = {"by": "k", "sensitive": ["g", ["g", "sex"]], **options}
    whole = audit(df, **options)
    spy = mock.patch.object(
        segment_ranges, "partition_by_range", wraps=segment_ranges.partition_by_range
    )
    with small_parts(2000), spy as partition:
        assert_same(audit(df, **options), whole)
    assert partition.call_count == 2


def test_a_difference_has_newcombes_interval():
    # 56 of 70 against 48 of 80, from Wilson's bounds (0.6918, 0.8770) and (0.4905, 0.7004).
    table = audit(counted(x=(56, 0, 14, 0), y=(48, 0, 32, 0)), metrics="recall", ci=0.95)
    group, reference = table.select("^recall_difference.*$").rows()
    se = (0.8 * 0.2 / 70 + 0.6 * 0.4 / 80) ** 0.5
    assert group == pytest.approx((0.2, se, 0.0524, 0.3339), abs=1e-4)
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
    table = audit(
        counted(x=(1, 1, 3, 5), y=(6, 4, 2, 8)), favorable=favorable, reference={"g": "y"}
    )
    assert table["favorable_rate"].to_list() == pytest.approx(rates)
    assert table["impact_ratio"].to_list() == pytest.approx([rates[0] / rates[1], 1])


def approved(**groups):
    """Rows from each group's numbers of approvals and refusals."""
    return counted(**{name: (0, yes, 0, no) for name, (yes, no) in groups.items()})


def impact_ratios(df, **options):
    return audit(df, favorable="selected", **options)["impact_ratio"].to_list()


def test_the_four_fifths_rule_compares_with_the_best_treated_group():
    df = approved(men=(7425, 2475), women=(5050, 5050))
    table = audit(df, favorable="selected")
    assert table["impact_ratio"].to_list() == pytest.approx([1, 2 / 3])
    assert table["is_impact_reference"].to_list() == [True, False]
    assert table["selection_rate_ratio"].to_list() == pytest.approx([1.5, 1])
    assert impact_ratios(df, reference={"g": "women"}) == pytest.approx([1.5, 1])


@pytest.mark.parametrize(
    ("small", "large", "standard"),
    [(30, 1470, 1.0), (29, 100, 0.5), (30, 1472, 0.5)],
    ids=["just large enough", "under 30 rows", "under 2% of the rows"],
)
def test_a_small_group_does_not_set_the_standard(small, large, standard):
    df = approved(large=(large // 2, large // 2), small=(small, 0))
    expected = pytest.approx([0.5 / standard, 1 / standard])
    assert impact_ratios(df) == expected
    counts = df.group_by("g", "y", "a").len()
    assert impact_ratios(counts, weight="len", weight_kind="frequency") == expected


def test_each_segment_and_model_has_its_best_treated_group_or_none():
    segments = [
        approved(x=(40, 10), y=(20, 30)),
        approved(x=(10, 40), y=(25, 25)),
        approved(x=(5, 5), y=(9, 1)),
    ]
    df = pl.concat(rows.with_columns(k=k, b=1 - pl.col("a")) for k, rows in enumerate(segments))
    table = audit(df, scores=["a", "b"], by="k", favorable="selected")
    ratios = dict(table.group_by("model").agg("impact_ratio").rows())
    assert ratios["a"] == pytest.approx([1, 0.5, 0.4, 1, None, None])
    assert ratios["b"] == pytest.approx([1 / 3, 1, 1, 0.625, None, None])


def test_a_null_attribute_is_never_the_best_treated_group():
    df = approved(x=(20, 20), y=(40, 0)).with_columns(pl.col("g").replace("y", None))
    assert impact_ratios(df) == [1, 2]


def test_without_a_label_there_are_selection_rates_and_impact_ratios():
    options = {"favorable": "unselected", "weight": "w", "ci": 0.9}
    table = audit(scored().drop("y"), label=None, **options)
    assert not {"positives", "prevalence", "recall"} & set(table.columns)
    unweighted = audit(scored().drop("y"), label=None, favorable="selected", ci=0.9)
    assert_same(unweighted, audit(scored(), favorable="selected", ci=0.9)[unweighted.columns])
    labelled = audit(scored(), **options)
    assert_same(table["selection_rate", "impact_ratio"], labelled["selection_rate", "impact_ratio"])
    assert plm.fairness_gaps(table)["demographic_parity_ratio"].item() < 1


@pytest.mark.parametrize(
    "options", [{"sensitive": [[], "sex"]}, {"sensitive": ["g", "sex"], "by": "g"}]
)
def test_a_slice_with_one_group_has_no_subgroup_auc(options):
    table = audit(scored(), metrics="bpsn_auc", ci=0.9, **options)
    assert table["bpsn_auc"].is_null().to_list() == (table["slice"] != "sex").to_list()


def test_a_group_whose_rows_are_all_dropped_keeps_its_row():
    df = scored().with_columns(pl.when(pl.col("g") != "west").then("a"))
    call = partial(audit, metrics=["recall", *SUBGROUP_AUCS], missing="drop", ci=0.9)
    for table in (call(df), call(df.filter(g="west"))):
        assert table.filter(g="west").select("n", "recall", *SUBGROUP_AUCS).rows() == [
            (0, *[None] * 3)
        ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": None}, "needs `threshold`"),
        ({"favorable": "yes"}, "`favorable`"),
        ({"reference": "north"}, "Use a mapping"),
        ({"reference": {"sex": "M"}}, "no sensitive attribute"),
        ({"reference": {"g": "North"}}, "'North' for 'g', whose values are 'east', 'north'"),
        ({"metrics": "bpsn_aucs"}, "Did you mean 'bpsn_auc'"),
        ({"label": None, "metrics": "recall"}, "'recall' needs `label`"),
        ({"label": None, "metrics": "bnsp_auc"}, "'bnsp_auc' needs `label`"),
        ({"sensitive": []}, "`sensitive` is empty"),
    ],
)
def test_bad_input_is_explained(options, message):
    with pytest.raises(plm.InputError, match=message):
        audit(scored(100), **options)
