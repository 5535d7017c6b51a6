"""Langdon's ROC page, step by step, on the UCI ann-thyroid data.

    python examples/thyroid.py [FIGURE]

Reads $ROCFUSE_DATA/uci. Low values of attributes 18 and 19 are the suspicious ones.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

import rocfuse

DATA = Path(os.environ.get("ROCFUSE_DATA", "../shared/data")) / "uci"


def curves(rows: pl.DataFrame) -> list[rocfuse.Curve]:
    return [rocfuse.roc(rows["label"], rows[name], direction="lower") for name in ("a18", "a19")]


def main(target: Path) -> None:
    train, test = (
        pl.read_csv(DATA / f"ann_thyroid_{side}.csv", infer_schema_length=None)
        for side in ("train", "test")
    )
    for side, rows in (("training", train), ("test", test)):
        print(f"Areas on the {side} file:", *(f"{c.name} {c.auc:.6f}" for c in curves(rows)))
    print(f"\nThe better attribute on the test rows:\n{rocfuse.best_ranges(curves(test))}\n")
    a18, a19 = curves(train)
    for costs in ((1, 1, 0.5), (1, 10, 0.5), (1, 1, 0.91)):
        print(f"Cheapest for (false alarm, miss, prevalence) = {costs}: {a18.cheapest(*costs)}")
    least = a18.least_error()
    print(f"The least error rate on the training rows, {least.cost:.1%}, detects little: {least}")

    hull = a18.hull(a19)
    print(f"\nA point of the joint hull:\n{hull.rule(0.2, randomize=True).certify(test)}")

    figure = Figure(figsize=(11, 5), layout="constrained")
    left, right = figure.subplots(1, 2)
    a19.plot(left)
    a18.plot(left, hull=True, point=a18.youden())
    a19.plot(right, band=True, log=True)
    target.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(target, dpi=90)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "out/thyroid.png"))
