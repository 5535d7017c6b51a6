"""Whether the bounds hold on unevenly drawn labels, and what those labels are worth.

Each trial has 100,000 cases of 14 verdicts from a known distribution, and a budget of 0.5%.
Flagged: 1% are positive. Each case that an old rule flagged has a label, and one in 20 of the rest.
Chosen: 2% are positive. A ranking from 3,000 other cases chooses 400 labels, and is recalibrated.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from distributions import World, by_chance, random_world
from tables import parser_for, print_header, print_row

import rocfuse

CASES = 100_000
BUDGET = 0.005
SAMPLED = 0.05

combine = partial(rocfuse.combine, label="label", estimator="independent", plan_fpr=BUDGET)
Rules = Iterator[tuple[str, rocfuse.Rule]]


def flagged(world: World, rng: np.random.Generator) -> Rules:
    table = world.cases(CASES, 0.01, rng)
    chance = np.where(table.iloc[:, :4].sum(axis=1) >= 3, 1, SAMPLED)
    luck = rng.random(CASES)
    seen = table.assign(label=table["label"].where(luck < chance), label_probability=chance)
    yield "all labels, and the unlabelled rows", combine(seen).rule(BUDGET)
    yield "all labels", combine(seen.dropna()).rule(BUDGET)
    yield "only an even one in 20", combine(table[luck < SAMPLED]).rule(BUDGET)


def chosen(world: World, rng: np.random.Generator) -> Rules:
    draft = combine(world.cases(3000, 0.02, rng), holdout=0).rule(BUDGET, confidence=None)
    pool = world.cases(CASES, 0.02, rng)
    sample = draft.sample(pool.drop(columns="label"), labels=400)
    seen = pool.assign(label=pool["label"].where(sample.chosen))
    yield "400 chosen", draft.recalibrate(seen, label_probability=sample.probability)
    yield "4,000 at random", draft.recalibrate(pool[:4000])
    yield "20,000 at random", draft.recalibrate(pool[:20_000])


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", rocfuse.RocfuseWarning)

    designs, rng = np.random.default_rng(options.seed).spawn(2)
    world = random_world(designs, detectors=14)
    outcomes = pd.DataFrame(
        {"trial": trial.__name__, "labels": name, "`tpr_lower`": rule.certificate.tpr_lower}
        | world.outcome(rule, BUDGET)
        for trial in (flagged, chosen)
        for _ in range(options.trials)
        for name, rule in trial(world, rng)
    )
    means = outcomes.groupby(["trial", "labels"], sort=False).mean()
    print(by_chance(options.trials))
    print_header("trial", "labels", *means.columns)
    for names, figures in zip(means.index, means.to_numpy(), strict=True):
        print_row(*names, *(f"{figure:.1%}" for figure in figures))


if __name__ == "__main__":
    main()
