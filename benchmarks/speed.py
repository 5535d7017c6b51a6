"""Speed beside the fastest peers, on the same data in one process. Run it on a quiet machine.

The two sides take turns, and each time is the best of its turns.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import rapidstats
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import roc_auc_score, roc_curve
from tables import parser_for, print_header, print_row

import rocfuse

FITTED_SCORES = 20_000  # rows


class Race(NamedTuple):
    job: str
    ours: Callable[[], object]
    peer: str
    theirs: Callable[[], object]

    def run(self, turns: int) -> None:
        sides = (self.ours, self.theirs)
        times = [[timeit.timeit(side, number=1) for side in sides] for _ in range(turns)]
        ours, theirs = np.min(times, axis=0)
        print_row(self.job, f"{ours:.3f} s", self.peer, f"{theirs:.3f} s", f"{theirs / ours:.1f}")


def verdicts(rows: int, detectors: int) -> pl.DataFrame:
    """One case in ten is positive. A case that fools one detector tends to fool the others."""
    rng = np.random.default_rng(detectors)
    label = rng.random(rows) < 0.1
    clarity = rng.random(rows)
    chance = np.where(label, 0.3 + 0.6 * clarity, 0.04 * clarity)
    fired = {f"d{n}": rng.random(rows) < chance for n in range(detectors)}
    return pl.DataFrame(fired | {"label": label})


def grouped(table: pl.DataFrame) -> pl.DataFrame:
    return table.group_by(pl.exclude("label")).agg(pl.len(), pl.sum("label"))


def certified(table: pl.DataFrame, compact: bool = False) -> rocfuse.Rule:
    return rocfuse.combine(table, label="label").rule(max_fpr=0.01, compact=compact)


def one_score(rows: int) -> Iterator[Race]:
    rng = np.random.default_rng(0)
    label = rng.random(rows) < 0.1
    score = rng.normal(label)

    def area() -> float:
        return rocfuse.auc(label, score)

    def our_curve() -> object:
        curve = rocfuse.roc(label, score)
        return curve.fpr, curve.tpr, curve.thresholds

    def their_curve() -> object:
        return roc_curve(label, score, drop_intermediate=False)

    if abs(area() - roc_auc_score(label, score)) > 1e-9:
        sys.exit("The AUC differs from scikit-learn's.")
    yield Race("AUC", area, "rapidstats", lambda: rapidstats.metrics.roc_auc(label, score))
    yield Race("AUC", area, "`numpy.sort` alone", lambda: np.sort(score))
    yield Race("whole curve", our_curve, "scikit-learn", their_curve)


def counting(rows: int, detectors: int) -> Iterator[Race]:
    table = verdicts(rows, detectors)

    def count() -> object:
        return rocfuse.count(table, label="label")

    def exact() -> object:
        return rocfuse.combine(table, label="label", estimator="counts", holdout=0).curve.auc

    yield Race(f"count {detectors} verdicts", count, "Polars `group_by`", lambda: grouped(table))
    yield Race(f"exact LR-ROC of {detectors}", exact, "Polars `group_by`", lambda: grouped(table))


def quoted_file(rows: int) -> Iterator[Race]:
    """A CSV with a quoted word on every line, as R and many exports write it."""
    trend = pl.when(pl.col("d0") == 1).then(pl.lit("high, rising")).otherwise(pl.lit("low"))
    table = verdicts(rows, 20).cast(pl.Int8).with_columns(trend=trend)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        table.write_csv(path, quote_style="non_numeric")
        yield Race(
            job="count a quoted CSV",
            ours=lambda: rocfuse.count(path, label="label"),
            peer="Polars `read_csv` and `group_by`",
            theirs=lambda: grouped(pl.read_csv(path)),
        )


def fitting_verdicts(rows: int) -> Iterator[Race]:
    table = verdicts(rows, 12)
    cases = table.drop("label")
    model = HistGradientBoostingClassifier(random_state=0)
    peer = "gradient boosting"
    yield Race(
        "fit and certify", lambda: certified(table), peer, lambda: model.fit(cases, table["label"])
    )
    rule = certified(table)
    yield Race("predict", lambda: rule.predict(cases), peer, lambda: model.predict(cases))


def fitting_scores(rows: int) -> Iterator[Race]:
    """Twelve correlated scores, two of which matter only together, so that trees are needed."""
    rng = np.random.default_rng(0)
    label = rng.random(rows) < 0.1
    scores = rng.normal(size=(rows, 12)) + rng.normal(size=(rows, 1)) + label[:, None]
    scores[:, 0] += 2 * label * np.sign(scores[:, 1] - 1)
    cases = pl.DataFrame(scores)
    train = cases.with_columns(label=label).head(FITTED_SCORES)
    known = (scores[:FITTED_SCORES], label[:FITTED_SCORES])
    forest = RandomForestClassifier(n_jobs=-1, random_state=0)
    yield Race(
        job="scores: fit and certify",
        ours=lambda: certified(train),
        peer="random forest",
        theirs=lambda: forest.fit(*known),
    )

    rule = certified(train)
    compact = certified(train, compact=True)
    for job, ours in (
        ("scores: predict", lambda: rule.predict(cases)),
        ("scores: predict, `compact=True`", lambda: compact.predict(cases)),
    ):
        yield Race(job, ours, "random forest", lambda: forest.predict(scores))

    boosting = HistGradientBoostingClassifier(random_state=0).fit(*known)
    single_cases = cases.head(200).to_dicts()
    yield Race(
        job="scores: 200 cases, one at a time",
        ours=lambda: [rule.predict(case) for case in single_cases],
        peer="gradient boosting",
        theirs=lambda: [boosting.predict(case[None]) for case in scores[:200]],
    )


def starting() -> Iterator[Race]:
    def python(*arguments: str) -> Callable[[], object]:
        return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    numpy = python("-c", "import numpy")
    yield Race("`import rocfuse`", python("-c", "import rocfuse"), "`import numpy`", numpy)
    yield Race("`rocfuse --help`", python("-m", "rocfuse", "--help"), "`import numpy`", numpy)


def races(rows: int) -> Iterator[Race]:
    """Each race must be run before the next is asked for: a later one may need its model."""
    yield from one_score(rows)
    yield from counting(rows, detectors=20)
    yield from counting(rows, detectors=64)
    yield from quoted_file(rows // 10)
    yield from fitting_verdicts(rows // 10)
    yield from fitting_scores(rows // 50)
    yield from starting()


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="at least 50,000")
    parser.add_argument("--turns", type=int, default=5)
    options = parser.parse_args()
    print_header("job", "rocfuse", "peer", "its time", "ratio")
    for race in races(options.rows):
        race.run(options.turns)


if __name__ == "__main__":
    main()
