"""`fairness_gaps`: which groups count, and how it finds the segments of a table."""

import polars as pl
import pytest

import plmetrics as plm
from tests.support import assert_same, scored
from tests.tables.audits import audit, counted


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
    measured = [gap.name for gap in gaps.select(pl.col(pl.Float64)) if not gap.has_nulls()]
    assert measured == ["equal_opportunity_difference", "equal_opportunity_ratio"]


def test_a_metric_counts_under_its_alias():
    aliased, named = (
        audit(scored(), metrics=names) for names in (["tpr", "auc"], ["recall", "roc_auc"])
    )
    assert_same(plm.fairness_gaps(aliased), plm.fairness_gaps(named))


def test_frequency_weights_count_towards_the_size_of_a_group():
    df = counted(x=(1, 0, 0, 1), y=(1, 1, 0, 0))
    weighted = audit(df, weight=pl.lit(100), weight_kind="frequency")
    assert_same(plm.fairness_gaps(weighted), plm.fairness_gaps(audit(pl.concat([df] * 100))))
    assert plm.fairness_gaps(weighted)["demographic_parity_ratio"].item() == 0.5


def test_lazy_gaps_with_their_keys_have_a_schema_before_any_row_is_read():
    df, reads = scored(), []
    watched = pl.col("a").map_batches(lambda scores: reads.append(1) or scores, pl.Float64)
    options = {"sensitive": ["g", ["g", "sex"]], "by": "k"}
    eager = plm.fairness_gaps(audit(df, **options))
    lazy = plm.fairness_gaps(audit(df.lazy().with_columns(watched), **options), by="k")
    assert eager.columns[:3] == ["slice", "k", "model"]
    assert lazy.collect_schema() == eager.schema
    assert not reads
    assert_same(lazy, eager)


@pytest.mark.parametrize(
    ("sensitive", "by"),
    [
        ("g", []),
        ([["g", "sex"]], []),
        (["g", ["g", "sex"]], ["k"]),
        (["sex", "g"], ["sex"]),
        ([["sex", "g"]], ["sex"]),
        ([["g", "sex", "k"]], ["k", "sex"]),
        ("sex", ["sex"]),
    ],
)
def test_gaps_depend_only_on_the_contents_of_the_table(sensitive, by, tmp_path):
    table = audit(scored(), sensitive=sensitive, by=by)
    table.write_parquet(tmp_path / "audit.parquet")
    expected = plm.fairness_gaps(table, by=by)
    for same in (table, table.clone(), pl.scan_parquet(tmp_path / "audit.parquet")):
        assert_same(plm.fairness_gaps(same), expected)


def test_a_segment_key_is_found_where_only_one_segment_has_the_reference():
    df = scored().remove(g="north", sex="F")
    table = audit(df, sensitive=[["sex", "g"]], by="sex")
    assert plm.fairness_gaps(table)["sex"].to_list() == ["F", "M"]


@pytest.mark.parametrize("lazy", [False, True])
def test_keys_that_the_table_cannot_settle_are_asked_for(lazy):
    table = audit(scored(), sensitive=[["sex", "g"]], by="sex").drop("is_reference")
    with pytest.raises(plm.InputError, match="Pass those keys as `by`"):
        plm.fairness_gaps(table.lazy() if lazy else table).lazy().collect()
    assert plm.fairness_gaps(table, by="sex").height == 2
    with pytest.raises(plm.InputError, match="Did you mean 'sex'"):
        plm.fairness_gaps(table, by="sexe")


@pytest.mark.parametrize("lazy", [False, True])
def test_gaps_of_some_rows_and_columns(lazy):
    df = scored()
    table = audit(df.lazy() if lazy else df, sensitive=["g", "sex"], by="k", metrics="recall")
    gaps = plm.fairness_gaps(table.filter(slice="sex").drop("is_reference"))
    assert isinstance(gaps, type(table))
    assert_same(gaps, plm.fairness_gaps(table).filter(slice="sex"))


@pytest.mark.parametrize(
    "columns",
    [
        ["slice", "g", "model", "k", "n", "recall"],
        ["slice", "model", "k", "n", "recall", "is_reference"],
        ["index", "slice", "k", "g", "model", "n", "recall"],
    ],
)
def test_moved_or_added_columns_do_not_change_the_segments_unnoticed(columns):
    table = audit(scored(), by="k", metrics="recall")
    changed = table.with_row_index().select(columns)
    with pytest.raises(plm.InputError, match="as `by`"):
        plm.fairness_gaps(changed)
    assert_same(plm.fairness_gaps(changed, by="k"), plm.fairness_gaps(table))


def test_gaps_need_a_table_from_fairness():
    with pytest.raises(plm.InputError, match="Pass the result"):
        plm.fairness_gaps(scored(10))
