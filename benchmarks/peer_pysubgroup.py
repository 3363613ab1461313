"""Search a CSV file with pysubgroup, once for each line on standard input.

pysubgroup needs NumPy 1, so this runs in an environment of its own.
"""

import sys

import pandas as pd
import pysubgroup as ps

rows = pd.read_csv(sys.argv[1])
print("ready", flush=True)
for _ in sys.stdin:
    task = ps.SubgroupDiscoveryTask(
        rows,
        ps.SoftClassifierTarget("y", "s0"),
        ps.create_selectors(rows, ignore=["y", "s0"]),
        qf=ps.ROCAUCQF("y"),
        result_set_size=10,
        depth=2,
    )
    print(ps.SimpleDFS().execute(task).results[0][1], flush=True)
