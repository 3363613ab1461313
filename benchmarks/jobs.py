"""The jobs that are timed."""

import pkgutil
from dataclasses import replace
from functools import partial
from importlib import import_module

from benchmarks import features, tools
from benchmarks.data import Data
from benchmarks.job import SAMPLE, Job, cost, expression, of_kind, peers, task, verb
from benchmarks.tools import AREAS, COMMON

ONE, BALANCED = Data(), Data(prevalence=0.5)
SEGMENTS = Data(groups=1000, key="string", skewed=True)
THOUSAND, MANY = Data(groups=1000), Data(groups=200_000, prevalence=0.1)
LARGE, AUDITED = Data(200_000_000, groups=1000), Data(sensitive=True)
LIMITED = partial(tools.evaluate, memory_limit="1GB")
# No peer has net benefit, the one threshold metric that needs more than the confusion matrix.
OF_CELLS = [name for name in of_kind("threshold") if name != "net_benefit"]
THRESHOLDS = {"metrics": OF_CELLS, "shown": COMMON}
SHELL = ["-m", "plmetrics", "evaluate", SAMPLE, "--label=fraud", "--score=boosted", "--by=region"]
READ = ["-c", f"import polars; polars.read_parquet({SAMPLE!r})"]
# On large files the other peers are slower than these two, and take minutes to show it.
FILE_PEERS = {name: peers()[name] for name in ("scors", "polars-ds")}


def large(name, target, ours=LIMITED, data=LARGE, **options):
    """The job on 200 million rows with one thing changed, against the plain one."""
    plain = {"the plain job": partial(tools.unchecked, LIMITED)}
    name = f"200 million rows: {name}"
    return cost(name, data, ours, plain, target, from_files=True, other_data=LARGE, **options)


def threads(name, data, ours, **options):
    """A job on two threads, against itself on one."""
    environment = {"POLARS_MAX_THREADS": "1"}
    name, alone = f"two threads: {name}", {"one thread": ours}
    return cost(name, data, ours, alone, 1 / 1.7, other_environment=environment, **options)


JOBS = [
    verb("one group, 1% positive", ONE, 5, "polars-ds"),
    verb("1,000 uneven string segments", SEGMENTS, 4),
    verb("200,000 groups, 10% positive", MANY, 5, "DuckDB"),
    verb("Float32", Data(scores="float32"), 6, "rapidstats"),
    verb("balanced", BALANCED, 3, "polars-ds"),
    verb("weighted", Data(weighted=True), 3, "rapidstats"),
    verb(
        "weighted, balanced, 1,000 groups",
        Data(weighted=True, prevalence=0.5, groups=1000),
        3,
    ),
    verb("90% positive", Data(prevalence=0.9), first="rapidstats"),
    verb("signed logits, 365 dates", Data(scores="logits", groups=365, key="date")),
    verb("100 distinct scores", Data(scores="ties"), first="DuckDB"),
    verb("100 distinct scores, 1,000 groups", Data(scores="ties", groups=1000), first="DuckDB"),
    verb("rows sorted by score", Data(scores="sorted")),
    verb("two keys, 1,000 groups", Data(groups=1000, key="two")),
    verb("long format, 5 models, 100 groups", Data(groups=100, models=5, long=True)),
    verb("50 models, 1 million rows", Data(1_000_000, models=50)),
    verb("1 million rows, 100 groups", Data(1_000_000, groups=100)),
    verb("1,000 rows", Data(1000, 0.1), None),
    Job(
        "evaluate: confusion metrics",
        ONE,
        partial(tools.evaluate, **THRESHOLDS),
        peers(COMMON, "DuckDB"),
    ),
    Job(
        "evaluate: confusion metrics, 1,000 groups",
        THOUSAND,
        partial(tools.evaluate, **THRESHOLDS),
        peers(COMMON, "DuckDB"),
    ),
    Job(
        "evaluate: log loss",
        ONE,
        partial(tools.evaluate, metrics=["log_loss"]),
        peers(["log_loss"], "polars-ds"),
    ),
    task(
        "curves: the full table",
        ONE,
        tools.curve,
        ["polarbearings", "polars-ds", "scikit-learn"],
        2.5,
    ),
    task("calibration", ONE, tools.calibration, ["polarbearings", "scikit-learn"]),
    expression("roc_auc in select", ONE, ["roc_auc"], first="rapidstats"),
    expression("roc_auc in agg, 1,000 groups", THOUSAND, ["roc_auc"]),
    expression("roc_auc in agg, 200,000 groups", MANY, ["roc_auc"], first="polarbearings"),
    expression("summary in agg, 1,000 groups", THOUSAND, AREAS, 3),
    Job(
        "roc_auc in select, 1,000 rows, against expressions",
        Data(1000, 0.1),
        partial(tools.expression, metrics=["roc_auc"]),
        {name: peers(["roc_auc"])[name] for name in ("polarbearings", "polars-ds")},
        0.5,
    ),
    Job(
        "summary of confusion metrics in agg, 1,000 groups",
        THOUSAND,
        partial(tools.expression, **THRESHOLDS),
        peers(COMMON, "DuckDB"),
    ),
    task(
        "1,000 resamples, 200,000 rows",
        Data(200_000),
        tools.bootstrap,
        ["rapidstats", "polarbearings", "MLstatkit"],
        50,
        tolerance=5e-3,
    ),
    task(
        "1,000 resamples, 200,000 rows, balanced",
        Data(200_000, 0.5),
        tools.bootstrap,
        ["rapidstats", "polarbearings", "MLstatkit"],
        4,
        tolerance=5e-3,
    ),
    task(
        "paired DeLong, 5 million rows", Data(5_000_000, models=2), tools.delong, ["MLstatkit"], 3
    ),
    task(
        "fairness: 4 rates, 12 groups, 1 million rows",
        Data(1_000_000, sensitive=True),
        tools.rates,
        ["Fairlearn"],
        200,
    ),
    Job(
        "command: 50 million rows, 3 models, 1,000 segments",
        replace(SEGMENTS, rows=50_000_000, models=3),
        tools.command,
        FILE_PEERS,
        6,
        from_files=True,
    ),
    Job("1GB limit: 200 million rows", LARGE, LIMITED, FILE_PEERS, 8, from_files=True),
    Job(
        "1GB limit: 200 million rows, balanced",
        replace(LARGE, prevalence=0.5),
        LIMITED,
        FILE_PEERS,
        4,
        from_files=True,
    ),
    cost(
        "1GB limit: 200 million rows",
        LARGE,
        LIMITED,
        {"a plain scan": tools.scan},
        None,
        from_files=True,
    ),
    cost(
        "1GB limit: 2 billion rows",
        replace(LARGE, repeat=10),
        LIMITED,
        {"200 million rows": LIMITED},
        13,
        from_files=True,
        other_data=LARGE,
    ),
    large("a threshold", 1.3, partial(LIMITED, metrics=[*AREAS, *COMMON], threshold=0.5)),
    large("missing values dropped", 1.3, partial(LIMITED, missing="drop")),
    large("integer scores", 1.3, data=replace(LARGE, scores="integers")),
    large("the positives first", 1.3, data=replace(LARGE, scores="positives first")),
    large("weights", 1.7, data=replace(LARGE, weighted=True)),
    large("two slices", 1.7, tools.two_slices),
    cost(
        "200 million rows: two Dask workers",
        LARGE,
        tools.on_cluster,
        {"the plain job": lambda *given: partial(LIMITED, *given)},
        1.3,
        from_files=True,
        prepares=True,
    ),
    threads("one group", ONE, tools.evaluate),
    threads("1,000 string segments", SEGMENTS, tools.evaluate),
    threads("200 million rows", LARGE, LIMITED, from_files=True),
    cost(
        "one of 1,000 segments, filtered from the result",
        THOUSAND,
        partial(tools.one_segment, filtered="result"),
        {"from the input": partial(tools.one_segment, filtered="input")},
        2,
        from_files=True,
    ),
    cost(
        "all ranking metrics",
        ONE,
        partial(tools.evaluate, metrics=of_kind("ranking"), shown=AREAS),
        {"both areas": tools.evaluate},
        1.5,
    ),
    cost(
        "ten models",
        Data(models=10),
        lambda *given: tools.evaluate(*given)[:1],
        {"one model": tools.evaluate},
        10,
        other_data=ONE,
    ),
    cost(
        "default intervals, 1,000 segments",
        SEGMENTS,
        partial(tools.evaluate, ci=0.95),
        {"no intervals": tools.evaluate},
        1.5,
    ),
    cost(
        "default audit with intervals, 4 slices",
        AUDITED,
        tools.audit,
        {"one grouped evaluate": tools.by_race},
        6,
    ),
    cost(
        "the sample from the shell",
        Data(1),
        partial(tools.python, arguments=SHELL),
        {"reading it with Polars": partial(tools.python, arguments=READ)},
        2,
    ),
    cost(
        "import plmetrics",
        Data(1),
        partial(tools.python, arguments=["-c", "import plmetrics"]),
        {"import polars": partial(tools.python, arguments=["-c", "import polars"])},
        None,
    ),
]
for module in pkgutil.iter_modules(features.__path__):
    JOBS += import_module(f"benchmarks.features.{module.name}").JOBS
