"""`monitor` and `compare(across=)`, against the table of intervals that they start from."""

import plmetrics as plm
from benchmarks.data import Data
from benchmarks.job import cost

YEAR = Data(scores="logits", groups=365, key="date")


def monitor(source, data):
    plm.monitor(source, "y", "s0", time="g")


def across(source, data):
    plm.compare(source, "y", "s0", across="g")


def evaluate_by_day(source, data):
    plm.evaluate(source, "y", "s0", by="g", metrics="roc_auc", ci=0.95)


BY_DAY = {"evaluate by day, with intervals": evaluate_by_day}
JOBS = [
    cost("monitor: 365 days, 10 million rows", YEAR, monitor, BY_DAY, 3),
    cost("compare across 365 days, 10 million rows", YEAR, across, BY_DAY, 3),
]
