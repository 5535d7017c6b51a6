"""Whether a certified rule keeps its budget, and how much it detects, on known distributions.

A trial draws 4,000 negatives and 1,000 positives, and asks for 1% false alarms at 95% confidence.
Beside rocfuse run the paper's recipe, which holds nothing out, and logistic regression, certified
on the same 30% of the rows. Quick trials then test the printed bounds, with ties across the budget.
"""

from __future__ import annotations

import warnings
from collections import defaultdict

import numpy as np
from distributions import World, by_chance, every_pattern, random_world
from peers import certified_threshold
from sklearn.linear_model import LogisticRegression
from tables import parser_for, print_header, print_row

import rocfuse

BUDGET = 0.01
NEGATIVES = 4000
POSITIVES = 1000
LABEL = np.repeat([0, 1], [NEGATIVES, POSITIVES])
HELD = np.r_[np.arange(NEGATIVES) < 1200, np.arange(POSITIVES) < 300]
RULES = {"rocfuse": False, "rocfuse, randomized": True}
TIED = World(
    every_pattern(3),
    h0=np.array([0.7869, 0.1, 0.07, 0.003, 0.03, 0.0036, 0.003, 0.0035]),
    h1=np.array([0.03, 0.03, 0.04, 0.08, 0.04, 0.16, 0.2, 0.42]),
)


def ratio_test(h0: np.ndarray, h1: np.ndarray) -> np.ndarray:
    """Each pattern's alarm probability in the likelihood-ratio test that spends the budget."""
    _, rank = np.unique(-(h1 + 1e-15) / (h0 + 1e-15), return_inverse=True)
    cost = np.bincount(rank, h0)
    left = BUDGET - (np.cumsum(cost) - cost)
    return np.clip(left / np.maximum(cost, 1e-300), 0, 1)[rank]


def published(world: World, drawn: np.ndarray) -> np.ndarray:
    h0 = np.bincount(drawn[LABEL == 0], minlength=len(world.h0)) / NEGATIVES
    h1 = np.bincount(drawn[LABEL == 1], minlength=len(world.h1)) / POSITIVES
    return ratio_test(h0, h1)


def logistic(world: World, drawn: np.ndarray) -> np.ndarray:
    model = LogisticRegression().fit(world.patterns.iloc[drawn[~HELD]], LABEL[~HELD])
    scores = model.decision_function(world.patterns)
    return scores > certified_threshold(scores[drawn[HELD & (LABEL == 0)]], BUDGET)


def trial(world: World, rng: np.random.Generator, seed: int) -> dict[str, np.ndarray]:
    """Each rule's alarm probability for every pattern."""
    negatives = rng.choice(len(world.h0), NEGATIVES, p=world.h0)
    positives = rng.choice(len(world.h1), POSITIVES, p=world.h1)
    drawn = np.r_[negatives, positives]
    alarms = {
        "the optimum, from the true distribution": ratio_test(world.h0, world.h1),
        "the paper's recipe": published(world, drawn),
        "logistic regression, certified alike": logistic(world, drawn),
    }
    rows = world.rows(drawn, LABEL)
    combination = rocfuse.combine(rows[~HELD], label="label", holdout=rows[HELD], seed=seed)
    for name, randomize in RULES.items():
        rule = combination.rule(max_fpr=BUDGET, randomize=randomize)
        alarms[name] = rule.alarm_probability(world.patterns)
    return alarms


def compare_rules(worlds: dict[str, World], trials: int, rng: np.random.Generator) -> None:
    cells = defaultdict(list)
    for world in worlds.values():
        runs = [trial(world, rng, seed) for seed in range(trials)]
        for name in runs[0]:
            alarms = np.array([run[name] for run in runs])
            over_budget = alarms @ world.h0 > BUDGET + 1e-9
            cells[name].append(f"{np.mean(alarms @ world.h1):.1%}, {over_budget.mean():.0%}")
    print("Each cell: the true detection, then the share of trials that were over budget.")
    print(by_chance(trials))
    print_header("rule", *worlds)
    for name, row in cells.items():
        print_row(name, *row)


def check_bounds(trials: int, rng: np.random.Generator) -> None:
    """Here rocfuse splits the counted rows itself."""
    every = np.arange(len(TIED.patterns))
    table = TIED.rows(np.tile(every, 2), label=np.repeat([0, 1], len(every)))
    failures = defaultdict(list)
    for seed in range(trials):
        negatives = rng.multinomial(NEGATIVES, TIED.h0)
        positives = rng.multinomial(POSITIVES, TIED.h1)
        table["cases"] = np.r_[negatives, positives]
        combination = rocfuse.combine(
            table, label="label", count="cases", estimator="counts", seed=seed
        )
        for name, randomize in RULES.items():
            rule = combination.rule(max_fpr=BUDGET, randomize=randomize)
            alarm = rule.alarm_probability(TIED.patterns)
            fpr_false = alarm @ TIED.h0 > min(BUDGET, rule.certificate.fpr_upper)
            tpr_false = alarm @ TIED.h1 < rule.certificate.tpr_lower
            failures[name].append((fpr_false, tpr_false))
    print(f"\nWith heavy ties. {by_chance(trials)}")
    print_header("rule", "`fpr_upper` false", "`tpr_lower` false")
    for name, runs in failures.items():
        print_row(name, *(f"{share:.1%}" for share in np.mean(runs, axis=0)))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--trials", type=int, default=100, help="and 20 times as many quick ones")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", rocfuse.RocfuseWarning)

    designs, rng = np.random.default_rng(options.seed).spawn(2)
    worlds = {
        "5 independent detectors": random_world(designs, detectors=5),
        "15 independent": random_world(designs, detectors=15),
        "10 dependent": random_world(designs, detectors=10, kinds=4),
    }
    compare_rules(worlds, options.trials, rng)
    check_bounds(20 * options.trials, rng)


if __name__ == "__main__":
    main()
