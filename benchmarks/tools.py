"""Each task as plmetrics and as each peer does it, through the tool's usual public call.

A function takes the input and the `Data` that describes it. It returns numbers that can be
compared: for a table, a row per model and group (in key order) and a column per metric.
Imports are inside the functions, so that a process holds only the tool that it measures.
"""

import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
import polars as pl

AREAS = ["roc_auc", "average_precision"]
RATES = ["selection_rate", "recall", "fpr", "precision"]
# The threshold metrics that every peer has. Each tool computes all that it offers.
COMMON = ["accuracy", "precision", "recall", "f1", "mcc"]


def _loaded(source):
    return source if isinstance(source, pl.DataFrame) else pl.read_parquet(source)


def _aggregate(source, data, exprs):
    """Run expressions for each model and group; `exprs` makes them for one score column."""
    named = [[e.alias(f"{name}:{i}") for i, e in enumerate(exprs(name))] for name in data.names]
    flat = [expr for of_model in named for expr in of_model]
    frame = source if isinstance(source, pl.DataFrame) else pl.scan_parquet(source)
    table = frame.group_by(data.by).agg(flat).sort(data.by) if data.by else frame.select(flat)
    table = table.lazy().collect() if isinstance(table, pl.LazyFrame) else table
    return [table.select(e.meta.output_name() for e in of_model) for of_model in named]


def _numbers(tables, fields=None):
    tables = [t.to_series().struct.unnest().select(fields) if fields else t for t in tables]
    return np.vstack([table.cast(pl.Float64).to_numpy() for table in tables])


def _loop(source, data, function):
    """Call a function of arrays on each model and group."""
    frame = _loaded(source)
    groups = frame.partition_by(data.by, as_dict=True) if data.by else {(): frame}

    def one(rows, name):
        y, w = rows["y"].to_numpy(), data.weight and rows["w"].to_numpy()
        return function(y, rows[name].to_numpy(), w)

    return np.array([one(groups[key], name) for name in data.names for key in sorted(groups)])


def _both(functions, metrics):
    def call(y, s, w):
        return [functions[m](y, s, w) if 0 < y.sum() < len(y) else np.nan for m in metrics]

    return call


def evaluate(source, data, metrics=AREAS, shown=None, **options):
    import plmetrics as plm

    table = plm.evaluate(
        source,
        label="y",
        scores=data.names,
        by=data.by,
        weight=data.weight,
        metrics=metrics,
        **options,
    )
    return _by_model(
        table.lazy().collect() if isinstance(table, pl.LazyFrame) else table, data, shown or metrics
    )


def _by_model(table, data, metrics):
    values = table.select(metrics).to_numpy()
    return np.vstack([values[index :: len(data.names)] for index in range(len(data.names))])


def unchecked(function, source, data):
    """Run a job whose answer is another than that of the job which it is timed against."""
    function(source, data)


def two_slices(source, data):
    import plmetrics as plm

    slices = ["g", (pl.col("g") % 20).alias("region")]
    plm.evaluate(source, "y", data.names, slices=slices, memory_limit="1GB").collect()


def one_segment(source, data, *, filtered):
    """One of the segments, picked from the `"input"` or from the lazy `"result"`."""
    import plmetrics as plm

    wanted, rows = pl.col("g") == 7, pl.scan_parquet(source)
    table = plm.evaluate(rows.filter(wanted) if filtered == "input" else rows, "y", "s0", by="g")
    return (table.filter(wanted) if filtered == "result" else table).collect()[AREAS].to_numpy()


def on_cluster(source, data, workers=2):
    """Returns the work, so that starting the cluster is not timed."""
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "env": {"POLARS_MAX_THREADS": "1"}}
    cluster = LocalCluster(n_workers=workers, threads_per_worker=1, **options)
    work = partial(evaluate, source, data, executor=Client(cluster), memory_limit="1GB")
    work.close = cluster.close
    return work


def expression(source, data, metrics=AREAS, shown=None):
    import plmetrics as plm

    if len(metrics) == 1:
        one = getattr(plm, metrics[0])
        return _numbers(_aggregate(source, data, lambda s: [one("y", s, weight=data.weight)]))
    tables = _aggregate(source, data, lambda s: [plm.summary("y", s, metrics, weight=data.weight)])
    return _numbers(tables, shown or metrics)


def command(source, data):
    with tempfile.TemporaryDirectory() as folder:
        options = [f"--score={name}" for name in data.names] + [f"--by={key}" for key in data.by]
        call = ["-m", "plmetrics", "evaluate", *source, "--label=y", *options]
        subprocess.run([sys.executable, *call, f"--out={folder}/m.parquet"], check=True)
        return _by_model(pl.read_parquet(f"{folder}/m.parquet"), data, AREAS)


def python(source, data, arguments):
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)


def scan(source, data):
    pl.scan_parquet(source).select(
        pl.col("y").sum(), pl.exclude("y").to_physical().hash().max()
    ).collect()


def polars_ds(source, data, metrics=AREAS):
    import polars_ds as pds

    if data.weighted:
        raise NotImplementedError
    if metrics == ["roc_auc"]:
        return _numbers(_aggregate(source, data, lambda s: [pds.query_roc_auc("y", s)]))
    if metrics == ["log_loss"]:
        return _numbers(_aggregate(source, data, lambda s: [pds.query_log_loss("y", s)]))
    if metrics == COMMON:
        tables = _aggregate(
            source, data, lambda s: [pds.query_confusion_matrix("y", s, all_metrics=True)]
        )
        return _numbers(tables, ["acc", "precision", "tpr", "f1", "mcc"])
    tables = _aggregate(
        source, data, lambda s: [pds.query_binary_metrics("y", pl.col(s).cast(pl.Float64))]
    )
    return _numbers(tables, ["roc_auc", "avg_precision"])


def polarbearings(source, data, metrics=AREAS):
    import polarbearings as pb

    renamed = {"f1": "f1_score", "mcc": "matthews_corrcoef"}
    names = [renamed.get(name, name) for name in metrics]
    if metrics == COMMON:
        names += [
            "balanced_accuracy",
            "specificity",
            "cohens_kappa",
            "jaccard_score",
            "confusion_matrix",
        ]
    tables = _aggregate(
        source, data, lambda s: [getattr(pb, n)("y", s, weight=data.weight) for n in names]
    )
    return _numbers([table[:, : len(metrics)] for table in tables])


def rapidstats(source, data, metrics=AREAS):
    from rapidstats import metrics as rs

    def confusion(y, s, w):
        cells = rs.confusion_matrix(y, s >= 0.5, sample_weight=w)
        return [cells.acc, cells.precision, cells.tpr, cells.fbeta, cells.mcc]

    functions = {"roc_auc": rs.roc_auc, "average_precision": rs.average_precision}
    return _loop(source, data, confusion if metrics == COMMON else _both(functions, metrics))


def scors(source, data, metrics=AREAS):
    import scors as sc

    def scorer(name):
        function = getattr(sc, name)
        return lambda y, s, w: function(y, s, weights=w)

    functions = {name: scorer(name) for name in metrics}
    return _loop(source, data, _both(functions, metrics))


def scikit_learn(source, data, metrics=AREAS):
    from sklearn import metrics as sk

    def scorer(name):
        function = getattr(
            sk, {"mcc": "matthews_corrcoef", "log_loss": name}.get(name, f"{name}_score")
        )
        return lambda y, s, w: function(y, s >= 0.5 if name in COMMON else s, sample_weight=w)

    return _loop(source, data, _both({name: scorer(name) for name in metrics}, metrics))


def duckdb_sql(source, data, metrics=AREAS):
    import duckdb

    rows = source.to_arrow() if isinstance(source, pl.DataFrame) else duckdb.read_parquet(source)
    keys, w = "".join(f"{key}, " for key in data.by), data.weight or "1"
    within = f"partition by {', '.join(data.by)}" if data.by else ""
    formulas = {
        "roc_auc": "sum(neg * (tp - pos / 2)) / (sum(pos) * sum(neg))",
        "average_precision": "sum(pos * tp / (tp + fp)) / sum(pos)",
        "accuracy": "(tp + tn) / (tp + fp + fn + tn)",
        "precision": "tp / (tp + fp)",
        "recall": "tp / (tp + fn)",
        "f1": "2 * tp / (2 * tp + fp + fn)",
        "mcc": "(tp * tn - fp * fn) / sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))",
    }
    wanted, order = ", ".join(formulas[name] for name in metrics), ", ".join(data.by) or "1"

    def query(s):
        if metrics == COMMON:
            cells = {
                "tp": f"y and {s} >= .5",
                "fp": f"not y and {s} >= .5",
                "fn": f"y and {s} < .5",
                "tn": f"not y and {s} < .5",
            }
            sums = ", ".join(f"count_if({test})::double as {name}" for name, test in cells.items())
            counts = f"select {keys} {sums} from rows group by all"
            return f"select {wanted} from ({counts}) order by {order}"
        return f"""
            with steps as (
                select {keys} {s}, sum(y::int * {w})::double as pos,
                    sum((not y)::int * {w})::double as neg
                from rows group by all),
            running as (
                select *, sum(pos) over above as tp, sum(neg) over above as fp from steps
                window above as ({within} order by {s} desc rows unbounded preceding))
            select {wanted} from running
            {"group by " + order if data.by else ""} order by {order}"""

    duckdb.execute("set enable_progress_bar = false")
    duckdb.register("rows", rows)
    return _numbers([duckdb.sql(query(name)).pl() for name in data.names])


def curve(source, data, tool):
    """The number of distinct thresholds, and the sum of recall over them."""
    if tool == "plmetrics":
        import plmetrics as plm

        recall = plm.curves(source, label="y", scores="s0")["recall"]
    elif tool == "polars-ds":
        import polars_ds as pds

        recall = source.select(pds.query_tpr_fpr("y", "s0")).to_series().struct.field("tpr")
    elif tool == "polarbearings":
        import polarbearings as pb

        tp = pb.confusion_curve(source, "y", "s0").collect()["tp"]
        recall = tp / tp.max()
    else:
        from sklearn.metrics import roc_curve

        recall = roc_curve(
            source["y"].to_numpy(), source["s0"].to_numpy(), drop_intermediate=False
        )[1]
    return np.array([recall.sum()])


def calibration(source, data, tool):
    if tool == "plmetrics":
        import plmetrics as plm

        return plm.calibration(source, label="y", scores="s0")["prevalence"].to_numpy()
    if tool == "polarbearings":
        import polarbearings as pb

        return pb.calibration_curve(source, "y", "s0", n_bins=10).collect()["prob_true"].to_numpy()
    from sklearn.calibration import calibration_curve

    return calibration_curve(source["y"].to_numpy(), source["s0"].to_numpy(), n_bins=10)[0]


def bootstrap(source, data, tool):
    """The bounds of a 95% interval for ROC AUC, from 1,000 resamples."""
    y, s = source["y"].to_numpy(), source["s0"].to_numpy()
    if tool == "plmetrics":
        shown = ["roc_auc_lower", "roc_auc_upper"]
        return evaluate(source, data, ["roc_auc"], shown, ci=0.95, ci_method="bootstrap")[0]
    if tool == "rapidstats":
        import rapidstats

        return np.array(rapidstats.Bootstrap(1000, seed=0).roc_auc(y, s))[::2]
    if tool == "polarbearings":
        import polarbearings as pb

        found = pb.bootstrap_ci(source, pb.roc_auc, "y", "s0", n_resamples=1000)
        return np.array([found["low"], found["high"]])
    import MLstatkit

    return np.array(MLstatkit.Bootstrapping(y, s, "roc_auc")[1:])


def delong(source, data, tool):
    if tool == "plmetrics":
        import plmetrics as plm

        table = plm.compare(source, label="y", scores=data.names)
        return (table["difference"] / table["se"]).abs().to_numpy()
    import MLstatkit

    arrays = (source[name].to_numpy() for name in ("y", *data.names))
    return np.abs(MLstatkit.Delong_test(*arrays, return_ci=False, return_auc=False)[:1])


def rates(source, data, tool):
    """Four rates for the 12 groups of an intersection."""
    if tool == "plmetrics":
        import plmetrics as plm

        options = {"sensitive": [["sex", "race"]], "threshold": 0.5, "metrics": RATES}
        return plm.fairness(source, label="y", scores="s0", **options).select(RATES).to_numpy()
    from fairlearn import metrics as fl
    from sklearn.metrics import precision_score

    functions = [fl.selection_rate, fl.true_positive_rate, fl.false_positive_rate, precision_score]
    return fl.MetricFrame(
        metrics=dict(zip(RATES, functions, strict=True)),
        y_true=source["y"].to_numpy(),
        y_pred=source["s0"].to_numpy() >= 0.5,
        sensitive_features=source.select("sex", "race").to_pandas(),
    ).by_group.to_numpy()


def audit(source, data):
    import plmetrics as plm

    sensitive = ["sex", "race", "age", ["sex", "race"]]
    plm.fairness(source, label="y", scores="s0", sensitive=sensitive, threshold=0.5, ci=0.95)


def by_race(source, data):
    import plmetrics as plm

    plm.evaluate(source, label="y", scores="s0", by="race")
