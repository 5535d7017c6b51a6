"""What the finished rule detects, given a fixed number of labels.

Each method gets the same labelled rows of a real table and a budget, sets its own threshold at 95%
confidence, and is run on the table's other rows. The peers hold out half of the negatives. The
ceiling cheats: it ranks with all the labels, and sets its threshold on the test rows.
"""

from __future__ import annotations

import math
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from peers import CONFIDENCE, Method, certified_threshold, forest, logistic
from tables import holdout, parser_for, print_header, print_row, real_tables

import rocfuse

TEST_ROWS = 20_000


@dataclass(frozen=True)
class Setting:
    labels: int
    budget: float
    repeats: int

    def __str__(self) -> str:
        return f"{self.labels:,} labels, {self.budget:.0%}"

    def suits(self, table: pd.DataFrame) -> bool:
        """Whether the labels hold enough of both classes, and leave enough rows to test on."""
        positives = self.labels * table["label"].mean()
        fewest_held_out = math.log(1 - CONFIDENCE) / math.log1p(-self.budget)
        return (
            positives >= 20
            and self.labels - positives >= 2.3 * fewest_held_out
            and len(table) >= self.labels + 1000
        )


SETTINGS = [
    Setting(labels=400, budget=0.05, repeats=6),
    Setting(labels=2000, budget=0.01, repeats=4),
]


def samples(table: pd.DataFrame) -> Iterator[tuple[Setting, pd.DataFrame, pd.DataFrame]]:
    for setting in SETTINGS:
        if not setting.suits(table):
            continue
        for seed in range(setting.repeats):
            rows = table.sample(frac=1, random_state=seed).reset_index(drop=True)
            test = rows[setting.labels :].head(TEST_ROWS).reset_index(drop=True)
            yield setting, rows[: setting.labels], test


def peer(method: Method, train: pd.DataFrame, test: pd.DataFrame, budget: float) -> np.ndarray:
    held = train[train["label"] == 0][::2]
    scores = method(train.drop(held.index), pd.concat([held, test], ignore_index=True))
    held_scores, test_scores = np.split(scores, [len(held)])
    return test_scores > certified_threshold(held_scores, budget)


def ceiling(train: pd.DataFrame, test: pd.DataFrame, budget: float) -> np.ndarray:
    scores = rocfuse.combine(train, label="label", holdout=0).score(test)
    negatives = scores[test["label"] == 0]
    cut = np.sort(negatives)[::-1][int(budget * len(negatives))]
    gamma = (budget - (negatives > cut).mean()) / (negatives == cut).mean()
    return np.select([scores > cut, scores == cut], [1, gamma])


def certified(
    held: float | str, train: pd.DataFrame, test: pd.DataFrame, budget: float
) -> np.ndarray:
    combination = rocfuse.combine(train, label="label", holdout=held, plan_fpr=budget)
    return combination.rule(max_fpr=budget).predict(test)


def report(runs: pd.DataFrame) -> None:
    detection = runs.pivot_table("tpr", ["setting", "table"], "method", sort=False)
    print_header("setting", "table", *detection.columns)
    for (setting, name), figures in detection.iterrows():
        print_row(setting, name, *(f"{figure:.1%}" for figure in figures))

    means = runs.groupby("method", sort=False)[["tpr", "spent"]].mean()
    print_header("rule", "detection", "share of the ceiling", "budget spent")
    for method, mean in means.iterrows():
        share = mean["tpr"] / means.at["ceiling", "tpr"]
        print_row(method, f"{mean['tpr']:.1%}", f"{share:.1%}", f"{mean['spent']:.0%}")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--only", nargs="+", metavar="TABLE")
    parser.add_argument("--holdouts", nargs="+", type=holdout, default=["auto", "cv"])
    options = parser.parse_args()
    warnings.simplefilter("ignore", rocfuse.RocfuseWarning)

    methods = {
        "logistic": partial(peer, logistic),
        "forest": partial(peer, forest),
        **{f"rocfuse, holdout={held}": partial(certified, held) for held in options.holdouts},
        "ceiling": ceiling,
    }
    runs = []
    for name, table in real_tables(options.only):
        for setting, train, test in samples(table):
            positive = test["label"] == 1
            for method, alarms_of in methods.items():
                alarms = alarms_of(train, test, setting.budget)
                run = {"setting": str(setting), "table": name, "method": method}
                run["tpr"] = alarms[positive].mean()
                run["spent"] = alarms[~positive].mean() / setting.budget
                runs.append(run)
    if not runs:
        sys.exit("No table has enough rows of both classes.")
    report(pd.DataFrame(runs))


if __name__ == "__main__":
    main()
