"""How much of the price of calling every detector a cascade saves, and what failures cost a rule.

It takes the tables with at least 2,000 rows and 7 detectors that are mostly filled. Half of the
rows, at most 6,000, make the rules for a 5% budget, and other rows judge them. Prices come from
extras/NAME.prices.json beside the tables; without that file, each detector costs 1.
"""

from __future__ import annotations

import json
import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from tables import parser_for, print_header, print_row, real_tables

import rocfuse

BUDGET = 0.05
MOST_GIVEN = 6000
MOST_TESTED = 4000
SILENCED = 6  # detectors, one at a time


def prices_of(name: str, detectors: list[str]) -> dict[str, float]:
    path = Path(os.environ.get("ROCFUSE_DATA", "../shared/data")) / f"extras/{name}.prices.json"
    if not path.exists():
        return dict.fromkeys(detectors, 1.0)
    return json.loads(path.read_text())["prices"]


def trial(table: pd.DataFrame, prices: dict[str, float], seed: int) -> dict[str, float]:
    rows = table.sample(frac=1, random_state=seed)
    given = min(len(rows) // 2, MOST_GIVEN)
    test = rows[given : given + MOST_TESTED]
    positive = test["label"].to_numpy() == 1
    combination = rocfuse.combine(rows[:given], label="label", plan_fpr=BUDGET)
    full = combination.rule(BUDGET)
    cascade = combination.cascade(BUDGET, prices)
    alarm = cascade.predict(test)
    names = np.random.default_rng(seed).choice(full.detectors, SILENCED, replace=False)
    silent = np.array([full.predict(test.assign(**{name: np.nan})) for name in names])
    return {
        "price": cascade.check(test).mean_price / sum(prices.values()),
        "cascade detects": alarm[positive].mean(),
        "its false alarms": alarm[~positive].mean(),
        "full rule detects": full.predict(test)[positive].mean(),
        "with one silent": silent[:, positive].mean(),
        "false alarms then": silent[:, ~positive].mean(),
    }


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore", rocfuse.RocfuseWarning)

    means = {}
    for name, table in real_tables(options.only):
        detectors = [column for column in table if column != "label"]
        if len(table) >= 2000 and len(detectors) >= 7 and table.isna().mean(axis=None) <= 0.3:
            prices = prices_of(name, detectors)
            runs = pd.DataFrame(trial(table, prices, seed) for seed in range(options.repeats))
            means[name] = runs.mean()
    means["**mean**"] = pd.DataFrame(means).mean(axis=1)
    print_header("table", *means["**mean**"].index)
    for name, figures in means.items():
        print_row(name, *(f"{figure:.1%}" for figure in figures))


if __name__ == "__main__":
    main()
