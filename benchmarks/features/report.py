"""The cost of a whole report, against the table of intervals at its heart."""

import tempfile

from benchmarks.data import Data
from benchmarks.job import cost


def report(source, data):
    import plmetrics as plm

    with tempfile.TemporaryDirectory() as folder:
        plm.report(source, f"{folder}/report.html", "y", data.names, by=data.by)


def intervals(source, data):
    import plmetrics as plm

    plm.evaluate(source, "y", data.names, by=data.by, ci=0.95)


JOBS = [
    cost(
        "report: 3 models, 20 segments",
        Data(models=3, groups=20, sensitive=True),
        report,
        {"evaluate with intervals": intervals},
        8,
    )
]
