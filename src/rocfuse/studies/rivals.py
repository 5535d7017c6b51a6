"""Other ways to combine detectors.

Each learns from a `Training` and answers for all its entries: with a score for each, or with
several classifiers' verdicts, shaped (classifiers, entries), from the strictest to the loosest.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from rocfuse.common.arrays import Array, seeded, sum_by
from rocfuse.counts.patterns import PatternCounts
from rocfuse.counts.split import draw, folds
from rocfuse.curve.hull import hull_points, joint_hull, repairing
from rocfuse.curve.sweep import Sweep, mean_detection
from rocfuse.estimators.alone import level_scores, level_sweep
from rocfuse.estimators.auto.additive import additive_basis
from rocfuse.estimators.auto.features import TreeFeatures
from rocfuse.estimators.estimate import Options, estimator_named
from rocfuse.estimators.short.candidates import joint_rates

DEFAULT = "rocfuse"
STACKING_ROWS = 30_000
THRESHOLDS = 20
MAX_ROUNDS = 10
MAX_FOLDINGS = 400  # over all rounds, so that very many detectors get a single one

# Each function is its value for (a, b) = 00, 01, 10, 11. The other six ignore an input.
FUNCTIONS = np.array(
    [t for t in itertools.product((0, 1), repeat=4) if t[:2] != t[2:] and t[::2] != t[1::2]]
)


@dataclass(frozen=True, eq=False)
class Training:
    every: PatternCounts
    cases: Array
    """The part of `every.cases` that may be learned from."""
    max_fpr: float
    seed: int

    @cached_property
    def counts(self) -> PatternCounts:
        return self.every.part(self.cases)

    @cached_property
    def mass(self) -> Array:
        return np.asarray(self.every.mass_per_case * self.cases)

    @cached_property
    def totals(self) -> list[Array]:
        return self.every.level_totals(self.mass)

    @cached_property
    def tables(self) -> list[Array]:
        return list(map(level_scores, self.every.encoding, self.totals))

    @cached_property
    def sweeps(self) -> list[Sweep]:
        return list(map(level_sweep, self.tables, self.totals))

    def output(self, detector: int) -> Array:
        return np.asarray(self.tables[detector][self.every.levels[detector]])

    @cached_property
    def votes(self) -> Array:
        """Each detector as a verdict, cut at Youden's point."""
        points = [max(int((sweep.tpr - sweep.fpr).argmax()), 1) for sweep in self.sweeps]
        cuts = [sweep.scores[point - 1] for sweep, point in zip(self.sweeps, points, strict=True)]
        return np.array([self.output(detector) >= cut for detector, cut in enumerate(cuts)])

    def merit(self, sweep: Sweep) -> float:
        return mean_detection(sweep, min(1, 2 * self.max_fpr))


Rival: TypeAlias = Callable[[Training], Array]


def _estimator(name: str, training: Training, **options: Any) -> Array:
    scorer = estimator_named(name)(training.counts, Options(seed=training.seed, **options)).scorer
    return scorer.score(training.every.keys, training.every.encoding)


def _best_single(training: Training) -> Array:
    return training.output(int(np.argmax(list(map(training.merit, training.sweeps)))))


def _hull(training: Training, tables: list[Array] | None = None) -> Array:
    tables = tables or training.tables
    sweeps = list(map(level_sweep, tables, training.totals))
    levels = training.every.levels
    _, corners = joint_hull(sweeps)
    return np.array([tables[d].take(levels[d]) >= sweeps[d].scores[at - 1] for d, at in corners])


def _repaired_hull(training: Training) -> Array:
    """One half finds each detector's concavities, and the other must confirm them."""
    counts = training.counts
    halves = map(counts.level_totals, folds(counts, 2, seeded(training.seed, "repair")))
    tables = []
    for table, finding, checking in zip(training.tables, *halves, strict=True):
        sweep = level_sweep(table, finding)
        place = np.searchsorted(-sweep.scores, -table).clip(0, len(sweep.scores) - 1)
        negatives, positives = (sum_by(place, side, len(sweep.scores)) for side in checking)
        order = repairing(sweep, negatives, positives)
        tables.append(-np.argsort(order)[place].astype(float))
    return _hull(training, tables)


def _weighted_vote(training: Training) -> Array:
    """Positive weights: first the log odds ratios, then whatever nearby does better."""
    votes = training.votes
    mass = training.mass
    rng = seeded(training.seed, "vote")
    fired = (mass @ votes.T + 0.5) / (mass.sum(axis=1, keepdims=True) + 1)
    weights = np.maximum(np.diff(np.log(fired / (1 - fired)), axis=0)[0], 0.01)

    def merit(tried: Array) -> float:
        return training.merit(Sweep.of_masses((tried @ votes).round(9), *mass))

    for spread in (1, 0.5, 0.25):
        nearby = weights * rng.lognormal(0, spread, (25, len(weights)))
        weights = max([weights, *nearby], key=merit)
    return np.asarray((weights @ votes).round(9))


def _boolean_combination(training: Training) -> Array:
    def conditions(detector: int) -> Array:
        sweep = training.sweeps[detector]
        marks = np.r_[np.linspace(0, 2, THRESHOLDS)[1:-1], np.geomspace(0.01, 0.1, 4)]
        points = np.unique(np.searchsorted(sweep.fpr + sweep.tpr, marks).clip(1, len(sweep.scores)))
        return np.asarray(training.output(detector) >= sweep.scores[points - 1, None])

    order = np.argsort([-training.merit(sweep) for sweep in training.sweeps], kind="stable")
    shares = training.mass / training.mass.sum(axis=1, keepdims=True)
    return iterated_combination([partial(conditions, detector) for detector in order], shares)


def iterated_combination(detectors: Sequence[Callable[[], Array]], shares: Array) -> Array:
    """Iterative Boolean Combination (Khreich, Granger, Miri and Sabourin, 2010).

    Gives the verdicts of the final hull's corners. Each detector gives its thresholds' verdicts.
    `shares` holds each entry's part of the false-alarm rate and of the detection rate.
    """
    shares = shares.astype(np.float32)
    corners = detectors[0]()  # all its thresholds: alone it may be worthless, as in XOR
    area = 0.0
    for done in range(max(1, min(MAX_ROUNDS, MAX_FOLDINGS // len(detectors)))):
        before = area
        for conditions in detectors if done else detectors[1:]:
            pairs = _best_pairs(corners, conditions(), shares)
            corners, area = _corners(np.vstack([corners, pairs]), shares)
        if area <= before + 1e-4:
            break
    return _corners(corners, shares)[0]


def _best_pairs(first: Array, second: Array, shares: Array) -> Array:
    """Of the ten functions of every pair, those on the hull of them all."""
    a = first.astype(np.float32)
    b = second.astype(np.float32)
    both = joint_rates(a, b, shares)
    in_a = (shares @ a.T)[:, :, None]
    in_b = (shares @ b.T)[:, None, :]
    cells = np.array([1 - in_a - in_b + both, in_b - both, in_a - both, both])
    rates = np.tensordot(FUNCTIONS, cells, 1).swapaxes(0, 1)
    function, left, right = np.unravel_index(_on_hull(*rates.reshape(2, -1)), rates.shape[1:])
    inputs = 2 * first[left] + second[right]  # each entry's (a, b) as a binary number
    return np.take_along_axis(FUNCTIONS[function].astype(bool), inputs, axis=1)


def _corners(verdicts: Array, shares: Array) -> tuple[Array, float]:
    verdicts = np.vstack([np.zeros_like(verdicts[:1]), np.ones_like(verdicts[:1]), verdicts])
    fpr, tpr = shares @ verdicts.T.astype(np.float32)
    kept = _on_hull(fpr, tpr)
    return verdicts[kept], float(np.trapezoid(tpr[kept], fpr[kept]))


def _on_hull(fpr: Array, tpr: Array) -> Array:
    x, y = (np.r_[rates.astype(float).round(6).clip(0, 1), 0, 1] for rates in (fpr, tpr))
    order = np.lexsort((y, x))
    kept = order[hull_points(x[order], y[order])]
    return np.asarray(kept[kept < len(fpr)])


def _logistic_stacking(training: Training) -> Array:
    every = training.every
    found = zip(every.encoding, training.totals, every.levels, strict=True)
    columns = [additive_basis(d, cases.sum(axis=0), bends=False)[at] for d, cases, at in found]
    return _stacked(LogisticRegression(max_iter=500), np.hstack(columns), training)


def _tree_stacking(kind: Callable[..., Any], training: Training) -> Array:
    design = TreeFeatures(training.every).design(np.arange(len(training.every)))
    return _stacked(kind(random_state=training.seed % 2**31), design, training)


def _stacked(model: Any, design: Array, training: Training) -> Array:
    """scikit-learn's model with its default settings, on rows, as a user would fit it."""
    if not design.shape[1]:  # every detector is dead
        return np.zeros(len(design))
    cases = training.cases
    if cases.sum() > STACKING_ROWS:
        cases = np.array([_at_most(STACKING_ROWS // 2, side, training.seed) for side in cases])
    label, entry = np.divmod(np.repeat(np.arange(cases.size), cases.ravel()), len(design))
    weight = None
    if not training.every.evenly_weighted:
        weight = (training.mass / np.maximum(training.cases, 1))[label, entry]
    model.fit(design[entry], label, sample_weight=weight)
    return np.asarray(model.predict_proba(design)[:, 1])


def _at_most(most: int, cases: Array, seed: int) -> Array:
    return draw(cases, min(int(cases.sum()), most), seeded(seed, "rows"))


RIVALS: dict[str, Rival] = {
    DEFAULT: partial(_estimator, "auto"),
    "baseline": lambda training: training.every.tags["baseline"],
    "best single": _best_single,
    "hull": _hull,
    "repaired hull": _repaired_hull,
    "AND": lambda training: np.asarray(training.votes.all(axis=0)),
    "OR": lambda training: np.asarray(training.votes.any(axis=0)),
    "majority": lambda training: training.votes.mean(axis=0) > 0.5,
    "best k of n": lambda training: training.votes.sum(axis=0),
    "weighted vote": _weighted_vote,
    "counts": partial(_estimator, "counts"),
    "add-one": partial(_estimator, "add-one"),
    "independent": partial(_estimator, "independent"),
    "logistic stacking": _logistic_stacking,
    "bagged trees": partial(_tree_stacking, RandomForestClassifier),
    "boosting": partial(_tree_stacking, HistGradientBoostingClassifier),
    "Boolean combination": _boolean_combination,
    "genetic": partial(_estimator, "genetic", population=150, generations=15),
}
