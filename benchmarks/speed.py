"""Speed beside the fastest peers, on the same data in one process. Each time is the best of five.

python benchmarks/speed.py [ROWS]
"""

from __future__ import annotations

import subprocess
import sys
import timeit
from collections.abc import Callable

import numpy as np
import polars as pl
import rapidstats
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_curve

import rocfuse


def race(job: str, ours: Callable[[], object], peer: str, theirs: Callable[[], object]) -> None:
    turns = [[timeit.timeit(side, number=1) for side in (ours, theirs)] for _ in range(5)]
    mine, other = np.min(turns, axis=0)
    print(f"| {job} | {mine:.3f} s | {peer} | {other:.3f} s | {other / mine:.1f} |", flush=True)


def verdicts(rows: int, detectors: int) -> pl.DataFrame:
    """One case in ten is positive. A case that fools one detector tends to fool the others."""
    rng = np.random.default_rng(detectors)
    label, clarity = rng.random(rows) < 0.1, rng.random(rows)
    chance = np.where(label, 0.3 + 0.6 * clarity, 0.04 * clarity)
    fired = {f"d{n}": rng.random(rows) < chance for n in range(detectors)}
    return pl.DataFrame(fired | {"label": label})


def one_score(rows: int) -> None:
    rng = np.random.default_rng(0)
    label = rng.random(rows) < 0.1
    score = rng.normal(label)

    def area() -> float:
        return rocfuse.auc(label, score)

    def whole() -> object:
        curve = rocfuse.roc(label, score)
        return curve.fpr, curve.tpr, curve.thresholds

    race("AUC", area, "rapidstats", lambda: rapidstats.metrics.roc_auc(label, score))
    race("AUC", area, "`numpy.sort` alone", lambda: np.sort(score))
    race(
        "whole curve",
        whole,
        "scikit-learn",
        lambda: roc_curve(label, score, drop_intermediate=False),
    )


def counting(table: pl.DataFrame) -> None:
    names = table.drop("label").columns

    def grouped() -> object:
        return table.group_by(names).agg(pl.len(), pl.sum("label"))

    def exact() -> object:
        return rocfuse.combine(table, label="label", estimator="counts", holdout=0).curve.auc

    race(
        f"count {len(names)} verdicts",
        lambda: rocfuse.count(table, label="label"),
        "Polars `group_by`",
        grouped,
    )
    race(f"exact LR-ROC of {len(names)}", exact, "Polars `group_by`", grouped)


def fitting(table: pl.DataFrame) -> None:
    rows, label, model = table.drop("label"), table["label"], HistGradientBoostingClassifier()

    def certified() -> rocfuse.Rule:
        return rocfuse.combine(table, label="label").rule(max_fpr=0.01)

    race("fit and certify", certified, "gradient boosting", lambda: model.fit(rows, label))
    rule = certified()
    race("predict", lambda: rule.predict(rows), "gradient boosting", lambda: model.predict(rows))


def starting() -> None:
    def python(*arguments: str) -> Callable[[], object]:
        return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    numpy = python("-c", "import numpy")
    race("`import rocfuse`", python("-c", "import rocfuse"), "`import numpy`", numpy)
    race("`rocfuse --help`", python("-m", "rocfuse", "--help"), "`import numpy`", numpy)


def main(rows: int) -> None:
    print("| job | rocfuse | peer | its time | ratio |\n|---|---|---|---|---|")
    one_score(rows)
    for detectors in (20, 64):
        counting(verdicts(rows, detectors))
    fitting(verdicts(rows // 10, 12))
    starting()


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000)
