"""Section 5 of Barreno, Cardenas and Tygar: redraws Figure 2 and tabulates it.

    python examples/paper_experiment.py [FIGURE]

Reads the five classifiers' verdicts from $ROCFUSE_DATA/paper.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import rocfuse

DATA = Path(os.environ.get("ROCFUSE_DATA", "../shared/data")) / "paper"
SHOWN_FPR = {"adult": 0.2, "hypothyroid": 0.015, "sick_euthyroid": 0.15, "sick": 0.1}
CLASSIFIERS = ["PART", "SMO", "SimpleLogistic", "VotedPerceptron", "NaiveBayes"]
COLOURS = {"train": "tab:blue", "test": "tab:red"}


def compare(name: str, side: str, combination: rocfuse.Combination, axes: Axes) -> None:
    rows = pl.read_csv(DATA / f"{name}_{side}.csv")
    combined = combination.evaluate(rows)
    singles = {d: rocfuse.roc(rows["label"], rows[d]) for d in combination.detectors}
    first, *others = singles.values()
    hull, band = first.hull(*others), (0, SHOWN_FPR[name])
    curves = [combined, hull, *singles.values()]
    means = " | ".join(f"{curve.partial_auc(fpr=band) / band[1]:.3f}" for curve in curves)
    print(f"| {name} | {side} | {band[1]:.1%} | {means} |")

    colour = COLOURS[side]
    axes.plot(combined.fpr, combined.tpr, ".-", color=colour, label=f"LR-ROC ({side})")
    axes.plot(hull.fpr, hull.tpr, ":", color=colour, label=f"hull of classifiers ({side})")
    for detector, curve in singles.items():
        part = detector == "PART"
        label = f"PART ({side})" if part else None
        marker = "o" if part else "x"
        axes.plot(curve.fpr[1], curve.tpr[1], marker, color=colour, fillstyle="none", label=label)
    axes.set(title=name, xlim=band, ylim=(0, 1.02), xlabel="false alarms", ylabel="detection")


def main(target: Path) -> None:
    figure = Figure(figsize=(10, 8), layout="constrained")
    for place, name in enumerate(SHOWN_FPR):
        train = DATA / f"{name}_train.csv"
        combination = rocfuse.combine(
            train, label="label", detectors=CLASSIFIERS, estimator="counts", holdout=0
        )
        if not place:
            print("Mean detection over false-alarm rates from 0 to the limit shown.\n")
            print(f"| set | rows | limit | LR-ROC | hull | {' | '.join(combination.detectors)} |")
            print("|---" * (5 + len(combination.detectors)) + "|")
        axes = figure.add_subplot(2, 2, place + 1)
        for side in COLOURS:
            compare(name, side, combination, axes)
    figure.axes[0].legend(loc="lower right")
    target.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(target, dpi=90)
    print(f"\nDrew {target}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "out/figure2.png"))
