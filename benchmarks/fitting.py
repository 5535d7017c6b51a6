"""The default estimator's time on scores, and its memory on very many detectors."""

from __future__ import annotations

import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import rocfuse


def scores() -> None:
    rng = np.random.default_rng(0)
    label = rng.random(10_000) < 0.3
    rows = rng.normal(size=(10_000, 30)) + rng.normal(size=(10_000, 1)) * 0.5
    rows += label[:, None] * rng.uniform(-0.5, 1, 30)
    rows[:, 0] *= np.where(label, np.sign(rows[:, 0] * rows[:, 1]), 1)
    start = time.perf_counter()
    RandomForestClassifier(random_state=0).fit(rows, label)
    middle = time.perf_counter()
    rocfuse.combine(rows, label=label, holdout=0)
    ours, forest = time.perf_counter() - middle, middle - start
    print(f"10,000 x 30 scores: {ours:.1f} s, {ours / forest:.1f} times a random forest's")


def many_verdicts() -> None:
    rng = np.random.default_rng(0)
    label = rng.random(100_000) < 0.2
    rates = rng.uniform(0.02, 0.3, 1000)
    table = {f"d{n}": rng.random(100_000) < r + 0.02 * label for n, r in enumerate(rates)}
    start = time.perf_counter()
    rule = rocfuse.combine(table, label=label).rule(max_fpr=0.01)
    took, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with tempfile.TemporaryDirectory() as folder:
        rule.save(path := Path(folder) / "rule.json")
        size = path.stat().st_size
    print(
        f"100,000 x 1,000 verdicts: {took:.0f} s, peak {peak / 1e6:.2f} GB, "
        f"saved {size / 1e6:.1f} MB, held-out detection {rule.tpr:.3f}"
    )


if __name__ == "__main__":
    scores()
    many_verdicts()
