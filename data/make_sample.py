"""Write sample.parquet: synthetic card payments, about 1% fraud, scored by three models.

`boosted` and `linear` are close in ROC AUC and far apart in average precision: `linear` ranks
most fraud well, but its top scores are crowded with honest payments. `legacy` is weaker, and its
probabilities are too high. `boosted` is weak in the region `islands`, and every model gives
honest customers under 25 higher scores.
"""

from pathlib import Path

import numpy as np
import polars as pl

ROWS = 100_000


def make(seed=7):
    rng = np.random.default_rng(seed)

    def key(shares):
        return rng.choice(list(shares), ROWS, p=list(shares.values()))

    region = key({"north": 0.34, "south": 0.27, "east": 0.18, "west": 0.13, "islands": 0.08})
    channel = key({"web": 0.5, "app": 0.35, "store": 0.15})
    sex = key({"F": 0.48, "M": 0.52})
    age = key({"under 25": 0.15, "25 to 59": 0.62, "60 and over": 0.23})
    fraud = rng.random(ROWS) < np.where(channel == "store", 0.005, 0.011)
    shared = 0.6 * rng.normal(size=ROWS) + 0.35 * ((age == "under 25") & ~fraud)

    def evidence(skill):
        return shared + 0.8 * rng.normal(size=ROWS) + skill * fraud

    def probability(signal, slope, offset):
        return (1 / (1 + np.exp(offset - slope * signal))).round(5).astype(np.float32)

    blatant, lookalike = rng.random(ROWS) < 0.5, (rng.random(ROWS) < 0.015) & ~fraud
    boosted = evidence(np.where(region == "islands", 0.5, np.where(blatant, 3.6, 1.5)))
    linear = evidence(1.94) + 2.6 * lookalike
    return pl.DataFrame(
        {
            "region": region,
            "channel": channel,
            "sex": sex,
            "age": age,
            "fraud": fraud,
            "boosted": probability(boosted, 2.3, 7.5),
            "linear": probability(linear, 1.3, 5.8),
            "legacy": probability(evidence(1.3), 1.3, 4.3),
        }
    )


if __name__ == "__main__":
    make().write_parquet(Path(__file__).with_name("sample.parquet"), compression_level=15)
