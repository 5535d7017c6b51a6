"""Whether the bounds hold with only 500 labels, and what each way of holding out detects.

A trial draws 500 cases from a known distribution, 30% of them positive, and asks for 5% false
alarms at 95% confidence. With 4 verdicts, ties are heavy; with 14 they are light.
"""

from __future__ import annotations

import warnings

import numpy as np
import pandas as pd
from distributions import World, by_chance, random_world, weak_world
from tables import holdout, parser_for, print_header, print_row

import rocfuse

LABELS = 500
PREVALENCE = 0.3
BUDGET = 0.05


def outcome(
    world: World, table: pd.DataFrame, held: float | str, estimator: str
) -> dict[str, float]:
    combination = rocfuse.combine(
        table, label="label", estimator=estimator, holdout=held, plan_fpr=BUDGET
    )
    return world.outcome(combination.rule(max_fpr=BUDGET), BUDGET)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--holdouts", nargs="+", type=holdout, default=["auto", "cv"])
    parser.add_argument("--estimator", default="independent")
    options = parser.parse_args()
    warnings.simplefilter("ignore", rocfuse.RocfuseWarning)

    designs, rng = np.random.default_rng(options.seed).spawn(2)
    means = {}
    worlds = {f"{size} verdicts": random_world(designs, detectors=size) for size in (14, 4)}
    for name, world in (worlds | {"6 weak verdicts": weak_world(6)}).items():
        tables = [world.cases(LABELS, PREVALENCE, rng) for _ in range(options.trials)]
        for held in options.holdouts:
            outcomes = pd.DataFrame(
                outcome(world, table, held, options.estimator) for table in tables
            )
            means[name, held] = outcomes.mean()
    print(by_chance(options.trials))
    print_header("detectors", "holdout", *outcomes.columns)
    for (name, held), figures in means.items():
        print_row(name, held, *(f"{figure:.1%}" for figure in figures))


if __name__ == "__main__":
    main()
