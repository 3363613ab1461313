"""Random jobs give what brute force gives, by every route that the engine can take.

The jobs are seeded. By default there is one round, in which each verb takes one of the routes.
After a change to the engine, set three rounds or more, and perhaps the first:

    DIFFERENTIAL_ROUNDS=100 DIFFERENTIAL_FIRST=500 pytest tests/test_differential.py
"""

import os
from functools import partial
from itertools import product

import polars as pl
import pytest
from polars.testing import assert_series_equal

import plmetrics as plm
from plmetrics.metrics import parse_metrics
from tests.differential import verbs
from tests.differential.cases import MODELS, Case
from tests.support import assert_same, scored, small_parts, two_passes

FIRST_ROUND = int(os.environ.get("DIFFERENTIAL_FIRST", 0))
ROUNDS = range(FIRST_ROUND, FIRST_ROUND + int(os.environ.get("DIFFERENTIAL_ROUNDS", 1)))
ROUTES = ("two passes", "partitions", "Dask")
EXPRESSION_SEEDS = range(8 * ROUNDS.start, 8 * ROUNDS.stop)
# Intervals come of iteration and of differences between sums, which magnify rounding.
TOLERANCE = 1e-9


def assert_expected(table, expected, case):
    """Check a table against rows that hold the codes of its keys, and some other columns."""
    table = table.rename({"period": "day"}, strict=False)
    assert table.height == len(expected)
    for name in {name for row in expected for name in row}:
        if name in case.codes:
            levels = case.levels[name].gather([row[name] for row in expected])
            assert_series_equal(table[name], levels, check_names=False)
            continue
        for index, (found, row) in enumerate(zip(table[name], expected, strict=True)):
            if name in row:
                is_exact = name in ("class", "model", "metric", "threshold") or row[name] is None
                wanted = row[name] if is_exact else pytest.approx(row[name], rel=1e-7, abs=1e-9)
                assert found == wanted, (name, index)


def as_files(rows, folder):
    folder.mkdir()
    for index, part in enumerate(rows.iter_slices(rows.height // 3 + 1)):
        part.write_parquet(folder / f"{index}.parquet", row_group_size=32)
    return folder


def seeded_calls():
    """Each verb once a round, with a new seed. In three rounds it has taken every route."""
    for number, (position, make_call) in product(ROUNDS, enumerate(verbs.CALLS)):
        seed = number * len(verbs.CALLS) + position
        route = ROUTES[(number + position) % len(ROUTES)]
        yield pytest.param(make_call, seed, route, id=f"{make_call.__name__}-{seed}-{route}")


@pytest.mark.parametrize(("make_call", "seed", "route"), list(seeded_calls()))
def test_every_route_gives_the_table_of_brute_force(make_call, seed, route, request, tmp_path):
    case = Case(seed, verbs.CALLS[make_call])
    call = make_call(case)
    print(case, call.keywords)
    verb, rows = partial(call.verb, **case.keywords() | call.keywords), case.rows()
    in_memory = verb(rows)
    assert_expected(in_memory, call.expected_for(in_memory), case)

    shuffled = rows.sample(fraction=1, shuffle=True, seed=seed)
    source = shuffled.lazy() if seed % 4 == 0 else as_files(rows, tmp_path / "rows")
    if route == "Dask":
        table = verb(source, executor=request.getfixturevalue("client")).collect()
    else:
        # Small groups are partitioned by group, large ones by score, and very many by key ranges.
        with small_parts(rows.height * 2 // 5), two_passes(route == "two passes"):
            table = verb(source).collect()
    assert_same(table, in_memory, TOLERANCE)


def without_iteration(metrics):
    """Those of some metrics that the native plan takes."""
    return [metric.name for metric in parse_metrics(metrics) if not metric.is_fitted]


@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize("seed", EXPRESSION_SEEDS)
def test_expressions_give_the_values_of_brute_force(seed, native):
    case = Case(seed)
    metrics = verbs.some_metrics(case, 4)
    metrics = without_iteration(metrics) if native else metrics
    print(case, metrics)
    model, rows = MODELS[1], case.frame.lazy()
    options = {name: value for name, value in case.options.items() if name != "weight_kind"}
    options |= {"lower_is_positive": model in case.lower, "threshold": case.threshold}
    summary = plm.summary("y", model, metrics, native=native, **options)
    query = rows.select(summary)
    if case.by:
        query = rows.group_by(case.by).agg(summary).sort(case.by, nulls_last=True)
    expected = [
        {name: row[name] for name in [*case.by, *metrics]}
        for row in verbs.metric_rows(case, metrics, case.by)
        if row["model"] == model
    ]
    for engine in ("in-memory", "streaming"):
        assert_expected(query.collect(engine=engine).unnest(model), expected, case)


@pytest.mark.parametrize("seed", EXPRESSION_SEEDS)
def test_the_native_plan_gives_the_table_of_brute_force(seed):
    make_call = (verbs.evaluate, verbs.curves, verbs.evaluate, verbs.given_thresholds)[seed % 4]
    case = Case(seed, verbs.CALLS[make_call])
    call = make_call(case)
    print(case, call.keywords)
    keywords = case.keywords() | call.keywords
    if "metrics" in keywords:
        keywords["metrics"] = without_iteration(keywords["metrics"])
    default = call.verb(case.rows(), **keywords)
    expected = [{name: row[name] for name in row if name in default} for row in call.expected]
    assert_expected(default, expected, case)
    query = call.verb(case.rows().lazy(), native=True, **keywords)
    for engine in ("in-memory", "streaming"):
        assert_same(query.collect(engine=engine), default, TOLERANCE)


@pytest.mark.parametrize("two_pass", [False, True])
def test_a_named_categorical_key_keeps_each_segments_result(two_pass):
    df = scored().with_columns(
        g=pl.when(pl.col("id") < 300).then(pl.lit("west")).otherwise(pl.lit("east"))
    )
    named = df.cast({"g": pl.Categorical("compass")})
    with small_parts(200), two_passes(two_pass):
        table = plm.evaluate(named.lazy(), "y", "a", by="g").collect()
    assert_same(table.cast({"g": pl.String}), plm.evaluate(df, "y", "a", by="g"))


def test_one_missing_score_in_one_chunk(client, tmp_path):
    df = scored().with_columns(b=pl.when(pl.col("id") != 500).then("b"))
    verb = partial(plm.evaluate, label="y", scores=["a", "b"], by="g", missing="drop")
    expected, files = verb(df), as_files(df, tmp_path / "rows")
    assert expected["dropped"].sum() == 1
    for two_pass in (False, True):
        with small_parts(200), two_passes(two_pass):
            assert_same(verb(files), expected)
    assert_same(verb(files, executor=client), expected)


def test_workers_pair_long_rows_whose_key_holds_categories(client, tmp_path):
    # Each worker numbers the categories as it meets them, and each file starts with another.
    df = scored(3000).with_columns(g=pl.concat_list(pl.col("g").cast(pl.Categorical)))
    long = df.unpivot(["a", "b"], index=["id", "y", "g"], variable_name="model")
    long = pl.concat(
        [long.filter(model="a").sort("g"), long.filter(model="b").sort("g", descending=True)]
    )
    files = as_files(long, tmp_path / "rows")
    table = plm.compare(files, "y", "value", by=["g", "model"], id="id", executor=client)
    assert_same(table, plm.compare(df, "y", ["a", "b"], by="g"))
