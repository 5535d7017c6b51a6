"""What the certificate costs in detection, on the real tables of 1,000 rows or more.

Half of each table (at most 10,000 rows) is given to rocfuse with a 5% budget. Every rule is then
judged on the other half. "Oracle" rules cheat: they set the threshold on that other half.
"""

from __future__ import annotations

import os
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import rocfuse

DATA = Path(os.environ.get("ROCFUSE_DATA", "../shared/data")) / "tables"
BUDGET, REPEATS = 0.05, 2


def rates(table: pl.DataFrame, seed: int) -> dict[str, tuple[float, float]]:
    table = table.sample(fraction=1, shuffle=True, seed=seed)
    given = min(len(table) // 2, 10_000)
    train, test = table[:given], table[given:]
    positive, found = test["label"].to_numpy() == 1, {}
    for holdout in (0, 0.15, "auto", 0.5):
        combination = rocfuse.combine(train, label="label", holdout=holdout, plan_fpr=BUDGET)
        curve = combination.evaluate(test)
        found[f"holdout={holdout}, oracle"] = BUDGET, np.interp(BUDGET, curve.fpr, curve.tpr)
        for randomize in (False, True) if holdout else ():
            alarm = combination.rule(BUDGET, randomize=randomize).alarm_probability(test)
            name = f"holdout={holdout}, certified" + ", randomized" * randomize
            found[name] = alarm[~positive].mean(), alarm[positive].mean()
    return found


def main() -> None:
    warnings.simplefilter("ignore", rocfuse.RocfuseWarning)
    tables = [pl.read_csv(path, infer_schema_length=None) for path in sorted(DATA.glob("*.csv"))]
    runs = [rates(t, seed) for t in tables if len(t) >= 1000 for seed in range(REPEATS)]
    print(f"Means of {len(runs)} runs, on unseen rows.\n")
    print("| rule | false alarms | detection |\n|---|---|---|")
    for name in runs[0]:
        fpr, tpr = np.mean([run[name] for run in runs], axis=0)
        print(f"| {name} | {fpr:.1%} | {tpr:.1%} |")


if __name__ == "__main__":
    main()
