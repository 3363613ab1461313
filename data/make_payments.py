"""Write payments.parquet: 90 days of synthetic card payments, about 6% fraud, and two models.

Three things are planted in it:

- From 2 March 2025, the 61st day, `boosted` misses more fraud, and its scores drift up.
  `linear` is weaker, and steady.
- `boosted` is weak on `app` payments in the region `west`, and far less so on either alone.
- A customer's payments are alike in label and in score, so they are not independent.
"""

from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

DAYS, ROWS_PER_DAY, CUSTOMERS = 90, 800, 9000
FIRST_DAY, DAYS_BEFORE_DROP = datetime(2025, 1, 1), 60
MINUTES_PER_DAY = 24 * 60


def make(seed=11):
    rng = np.random.default_rng(seed)
    rows = DAYS * ROWS_PER_DAY
    day = np.repeat(np.arange(DAYS), ROWS_PER_DAY)
    minute = np.sort(day * MINUTES_PER_DAY + rng.integers(MINUTES_PER_DAY, size=rows))
    after_drop = day >= DAYS_BEFORE_DROP

    def choose(shares, size):
        return rng.choice(list(shares), size, p=list(shares.values()))

    activity = rng.gamma(2.0, size=CUSTOMERS)
    customer = rng.choice(CUSTOMERS, rows, p=activity / activity.sum())
    region = choose({"north": 0.35, "south": 0.3, "east": 0.2, "west": 0.15}, CUSTOMERS)[customer]
    channel = choose({"web": 0.5, "app": 0.3, "store": 0.2}, rows)
    device = choose({"phone": 0.55, "computer": 0.35, "tablet": 0.1}, rows)
    fraud = rng.random(rows) < rng.beta(0.6, 9.4, CUSTOMERS)[customer]
    amount = np.ceil(rng.lognormal(3.6 + 0.6 * fraud, 1.0))

    # Both models see a customer's habits, and a part of each payment's noise.
    shared = 0.55 * rng.normal(size=CUSTOMERS)[customer] + 0.4 * rng.normal(size=rows)

    def probability(skill, drift=0.0):
        """The chance of fraud, calibrated for a model whose skill is the usual one."""
        evidence = shared + 0.73 * rng.normal(size=rows) + skill * fraud + drift
        usual = np.median(skill)
        log_odds = np.log(0.06 / 0.94) + usual * (evidence - usual / 2)
        return (1 / (1 + np.exp(-log_odds))).round(4).astype(np.float32)

    weak = (region == "west") & (channel == "app")
    boosted_skill = np.where(weak, 0.5, np.where(after_drop, 1.05, 2.2))
    return pl.DataFrame(
        {
            "id": np.arange(rows, dtype=np.int32),
            "time": np.datetime64(FIRST_DAY, "us") + minute.astype("timedelta64[m]"),
            "customer": customer.astype(np.int32),
            "region": region,
            "channel": channel,
            "device": device,
            "amount": amount,
            "fraud": fraud,
            "boosted": probability(boosted_skill, drift=0.35 * after_drop),
            "linear": probability(1.5),
        }
    )


if __name__ == "__main__":
    make().write_parquet(Path(__file__).with_name("payments.parquet"), compression_level=15)
