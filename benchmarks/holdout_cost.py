"""What the certificate costs in detection, on the real tables of 1,000 rows or more.

Half of each table (at most 10,000 rows) is given to rocfuse with a 5% budget. Every rule is then
judged on the other half. "Oracle" rules cheat: they set the threshold on that other half.
"""

from __future__ import annotations

import sys
import warnings

import numpy as np
import polars as pl
from tables import holdout, parser_for, print_header, print_row, real_tables

import rocfuse

BUDGET = 0.05
REPEATS = 2


def rates(
    table: pl.DataFrame, holdouts: list[float | str], seed: int
) -> dict[str, tuple[float, float]]:
    table = table.sample(fraction=1, shuffle=True, seed=seed)
    given = min(len(table) // 2, 10_000)
    test = table[given:]
    positive = test["label"].to_numpy() == 1
    found = {}
    for held in holdouts:
        combination = rocfuse.combine(table[:given], label="label", holdout=held, plan_fpr=BUDGET)
        curve = combination.evaluate(test)
        found[f"holdout={held}, oracle"] = BUDGET, np.interp(BUDGET, curve.fpr, curve.tpr)
        if not held:
            continue
        for name, randomize in (("certified", False), ("certified, randomized", True)):
            alarm = combination.rule(BUDGET, randomize=randomize).alarm_probability(test)
            found[f"holdout={held}, {name}"] = alarm[~positive].mean(), alarm[positive].mean()
    return found


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--only", nargs="+", metavar="TABLE")
    parser.add_argument("--holdouts", nargs="+", type=holdout, default=[0, 0.15, "auto", 0.5])
    options = parser.parse_args()
    warnings.simplefilter("ignore", rocfuse.RocfuseWarning)

    runs = [
        rates(pl.from_pandas(table), options.holdouts, seed)
        for _, table in real_tables(options.only)
        if len(table) >= 1000
        for seed in range(REPEATS)
    ]
    if not runs:
        sys.exit("No table has 1,000 rows.")
    print(f"Means of {len(runs)} runs, on unseen rows.")
    print_header("rule", "false alarms", "detection")
    for name in runs[0]:
        fpr, tpr = np.mean([run[name] for run in runs], axis=0)
        print_row(name, f"{fpr:.1%}", f"{tpr:.1%}")


if __name__ == "__main__":
    main()
