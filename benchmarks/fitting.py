"""The default estimator's time on scores, and its memory on very many detectors."""

from __future__ import annotations

import resource
import tempfile
import time
from pathlib import Path
from timeit import timeit

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from tables import parser_for, print_header, print_row

import rocfuse


def scores(cases: int) -> None:
    rng = np.random.default_rng(0)
    label = rng.random(cases) < 0.3
    rows = rng.normal(size=(cases, 30)) + rng.normal(size=(cases, 1)) * 0.5
    rows += label[:, None] * rng.uniform(-0.5, 1, 30)
    rows[:, 0] *= np.where(label, np.sign(rows[:, 0] * rows[:, 1]), 1)
    forest = timeit(lambda: RandomForestClassifier(random_state=0).fit(rows, label), number=1)
    ours = timeit(lambda: rocfuse.combine(rows, label=label, holdout=0), number=1)
    print_row(
        f"{cases:,} rows of 30 scores",
        f"{ours:.1f} s, which is {ours / forest:.1f} times scikit-learn's default random forest",
    )


def many_verdicts(cases: int, detectors: int) -> None:
    rng = np.random.default_rng(0)
    label = rng.random(cases) < 0.2
    rates = rng.uniform(0.02, 0.3, detectors)
    table = {f"d{n}": rng.random(cases) < rate + 0.02 * label for n, rate in enumerate(rates)}
    start = time.perf_counter()
    rule = rocfuse.combine(table, label=label).rule(max_fpr=0.01)
    took = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rule.json"
        rule.save(path)
        size = path.stat().st_size
    print_row(
        f"{cases:,} rows of {detectors:,} verdicts",
        f"{took:.0f} s and {peak / 1e6:.1f} GB at peak; the rule file takes {size / 1e6:.1f} MB",
    )


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--rows", type=int, default=100_000, help="at least 2,000")
    rows = parser.parse_args().rows
    print_header("default estimator on", "result")
    scores(rows // 10)
    many_verdicts(rows, detectors=rows // 100)


if __name__ == "__main__":
    main()
