"""The native plan, expressions on uneven groups, and metrics of plain arrays."""

from functools import partial

from benchmarks import tools
from benchmarks.data import Data
from benchmarks.job import Job, expression, peers

SEGMENTS = Data(groups=1000, key="string", skewed=True)
AUC = ["roc_auc"]
# Of the peers, these take arrays.
ARRAY_PEERS = {name: peers(AUC)[name] for name in ("scors", "rapidstats", "scikit-learn")}


def of_arrays(source, data):
    import plmetrics as plm

    return [[plm.roc_auc(source["y"].to_numpy(), source["s0"].to_numpy())]]


native = partial(tools.evaluate, native=True)
JOBS = [
    Job("evaluate, native: one group", Data(), native, peers(), 2.5),
    Job("evaluate, native: 1,000 segments", SEGMENTS, native, peers(first="scors"), 2.5),
    expression("roc_auc in agg, 1,000 string keys of skewed size", SEGMENTS, AUC, 3, "scors"),
    Job(
        "roc_auc on arrays, 1,000 rows, against scikit-learn",
        Data(1000, 0.1),
        of_arrays,
        {"scikit-learn": ARRAY_PEERS["scikit-learn"]},
        3,
    ),
    Job("roc_auc on arrays, 100,000 balanced rows", Data(100_000, 0.5), of_arrays, ARRAY_PEERS, 1),
]
