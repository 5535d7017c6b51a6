"""How well subsets of the detectors do, and the search among them."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from rocfuse.common.arrays import Array, seeded
from rocfuse.common.jobs import each, task
from rocfuse.counts.patterns import PatternCounts
from rocfuse.curve.sweep import Sweep, mean_detection, tpr_at
from rocfuse.encoding.keys import distinct
from rocfuse.estimators.auto.additive import AdditiveMember
from rocfuse.estimators.auto.features import TreeFeatures
from rocfuse.estimators.auto.forest import ForestMember
from rocfuse.estimators.auto.samples import FOLDS, Sample, make_folds
from rocfuse.estimators.training import careful_threads
from rocfuse.studies.resampling import resampled, sweeper, with_interval

Subset: TypeAlias = frozenset[int]

EXHAUSTIVE = 6  # up to this many detectors, every subset is tried
RETRIED = 4  # past it, each step tries again only the most promising few
FORWARD_STEPS = 8
TRAINING_EXAMPLES = 4000
COMMON = 10  # cases of one pattern
SHIPPED_SLACK = 0.75  # a subset must ship this share of what the best one does
NEGLIGIBLE = 0.005  # detection


class Trials:
    """Out-of-fold scores from a quick form of the default estimator, on folds that never change."""

    def __init__(
        self, counts: PatternCounts, max_fpr: float, seed: int, advance: Callable[[int], None]
    ) -> None:
        self._advance = advance
        self._reach = min(1.0, max(2 * max_fpr, 1e-3))
        self._seed = seed % 2**31
        rng = seeded(seed, "select")
        made = make_folds(counts, FOLDS, rng, by_group=True)
        groups = [fold.groups for fold in made if fold.groups is not None]
        self.groups = np.concatenate(groups) if groups else None
        self._folds = [replace(f, train=f.train.thinned(TRAINING_EXAMPLES, rng)) for f in made]
        self.test = Sample.pooled([fold.test for fold in self._folds])
        patterns = counts.merged()
        # With a tag, entries keep their places when detectors are left out.
        self._patterns = replace(patterns, tags={"entry": np.arange(len(patterns))})
        first: dict[bytes, int] = {}
        self._original = [
            first.setdefault(row.tobytes(), n) for n, row in enumerate(patterns.levels)
        ]
        self._scores: dict[Subset, Array] = {frozenset(): np.zeros(len(self.test))}
        self.merit: dict[Subset, float] = {}

    def _distinct(self, subset: Subset) -> Subset:
        """Copies of a column are one detector, so that a second one adds exactly nothing."""
        return frozenset(self._original[index] for index in subset)

    def scores(self, subset: Subset) -> Array:
        return self._scores[self._distinct(subset)]

    def tied_sweep(self, subset: Subset) -> Sweep:
        """With each common pattern at one score in all folds, as a rule has it."""
        names = [self._patterns.encoding.names[index] for index in subset]
        pattern = distinct(self._patterns.only(names).keys)[1][self.test.pattern]
        scores = self.scores(subset)
        cases = np.bincount(pattern, self.test.weight)[pattern]
        mean = np.bincount(pattern, self.test.weight * scores)[pattern] / cases
        return Sweep.of_masses(np.where(cases >= COMMON, mean, scores), *self.test.masses)

    def run(self, subsets: Iterable[Subset]) -> list[float]:
        """Each one's mean detection over budgets around the user's, which is steadier than one."""
        wanted = list(subsets)
        fresh = list({self._distinct(subset) for subset in wanted} - self._scores.keys())
        self._scores.update(zip(fresh, each(self._out_of_fold, fresh), strict=True))
        for subset in wanted:
            sweep = sweeper(self.test, self.scores(subset))(self.test.weight)
            self.merit[subset] = mean_detection(sweep, self._reach)
        self._advance(len(wanted))
        return [self.merit[subset] for subset in wanted]

    def _out_of_fold(self, subset: Subset) -> Array:
        counts = self._patterns.only([self._patterns.encoding.names[index] for index in subset])
        if max(counts.encoding.sizes) == 1:
            return np.zeros(len(self.test))
        additive = AdditiveMember(counts, freedoms=np.array([0.3]))
        forest = ForestMember(TreeFeatures(counts), trees=20, leaves=8000)
        pattern = distinct(counts.keys)[1]
        first = np.unique(pattern, return_index=True)[1]
        cases = np.bincount(pattern, counts.cases.sum(axis=0))
        parts = []
        for fold in self._folds:
            scores = 0.3 * additive.log_odds(additive.fit(fold.train, 0), first)[0]
            scores += 0.7 * forest.log_odds(forest.fit(fold.train, self._seed), first)[2]
            parts.append(_mid_ranks(scores, cases)[pattern[fold.test.pattern]])
        return np.concatenate(parts)


def _mid_ranks(scores: Array, cases: Array) -> Array:
    """A scale that all folds share, and that sees no label.

    Raw scores would break a pattern's tie by fold, and against the label: a fold's model thinks
    best of a pattern just when that fold holds few of its positives.
    """
    place = np.unique(scores.astype(np.float32), return_inverse=True)[1]
    tied = np.bincount(place, cases)
    return np.asarray((np.cumsum(tied) - tied / 2)[place])


def _planned_trials(detectors: int) -> int:
    if detectors <= EXHAUSTIVE:
        return (1 << detectors) - 1
    steps = [*range(detectors - 1, 1, -1), *range(detectors - 1, detectors - FORWARD_STEPS, -1)]
    return 1 + 2 * detectors + sum(min(RETRIED, max(left, 0)) for left in steps)


def _search(trials: Trials, prices: Array) -> None:
    """Backwards, which keeps detectors that only work together; and forwards, for small sets."""
    everything = frozenset(range(len(prices)))
    if len(prices) <= EXHAUSTIVE:
        sizes = range(1, len(prices) + 1)
        trials.run(frozenset(c) for n in sizes for c in itertools.combinations(everything, n))
        return
    trials.run([everything])
    _greedy(trials, everything, prices, len(prices) - 1)
    _greedy(trials, frozenset(), prices, min(FORWARD_STEPS, len(prices)))


def _greedy(trials: Trials, start: Subset, prices: Array, steps: int) -> None:
    """Toggle the detector that changes the merit most for its price, one at a time."""
    subset = start
    promise = dict.fromkeys(range(len(prices)), np.inf)
    cost = prices + prices.mean() / 100 + 1e-12
    toll = 0.002 if start else 0  # of detectors that add nothing, the dearest then goes first
    for step in range(steps):
        tried = sorted(promise, key=promise.__getitem__, reverse=True)
        if step > 0:
            tried = tried[:RETRIED]
        before = trials.merit.get(subset, 0)
        for index, after in zip(tried, trials.run(subset ^ {n} for n in tried), strict=True):
            promise[index] = (after - before - toll) / cost[index]
        best = max(tried, key=promise.__getitem__)
        subset ^= {best}
        del promise[best]


@dataclass(frozen=True)
class Gain:
    """What one detector adds to all the others. Copies hide each other.

    Attributes:
        detector: Its name.
        gain: The detection that is lost when it is left out.
        interval: The 95% interval of `gain`.
    """

    detector: str
    gain: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Choice:
    """The best subset found at its size or price.

    Attributes:
        detectors: Their names.
        price: The sum of their prices, or their number if there are no prices.
        tpr: Their cross-validated detection rate at the budget.
        interval: The 95% interval of `tpr`.
        shipped_tpr: What their rule is likely to detect. It is less than `tpr`, because a
            certificate needs a margin and a deterministic rule cannot split a tie.
    """

    detectors: tuple[str, ...]
    price: float
    tpr: float
    interval: tuple[float, float]
    shipped_tpr: float


@dataclass(frozen=True)
class Findings:
    gains: list[Gain]
    subsets: list[Choice]
    suggested: Choice


def select(
    counts: PatternCounts,
    max_fpr: float,
    prices: Array | None,
    seed: int,
    shipped: Callable[[Sweep], float],
) -> Findings:
    """`shipped` tells from a subset's sweep what its deterministic rule is likely to detect."""
    names = counts.encoding.names
    costs = np.ones(len(names)) if prices is None else prices
    with careful_threads(), task("Trying subsets", _planned_trials(len(names))) as advance:
        trials = Trials(counts, max_fpr, seed, advance)
        _search(trials, costs)
    front = _best_at_each_price(trials.merit, costs, improving=prices is not None)
    draws = _detection(trials, front, max_fpr, seed)
    subsets = []
    for subset, own in zip(front, draws, strict=True):
        detectors = tuple(names[index] for index in sorted(subset))
        tpr, interval = with_interval(own)
        choice = Choice(
            detectors,
            price=_price(subset, costs),
            tpr=tpr,
            interval=interval,
            shipped_tpr=shipped(trials.tied_sweep(subset)),
        )
        subsets.append(choice)
    best = draws[np.argmax([trials.merit[subset] for subset in front])]
    best_shipped = max(subsets, key=lambda choice: choice.shipped_tpr)
    least_shipped = SHIPPED_SLACK * best_shipped.shipped_tpr - NEGLIGIBLE
    as_good = (
        choice
        for choice, own in zip(subsets, draws, strict=True)
        if _within_noise(best - own) and choice.shipped_tpr >= least_shipped
    )
    suggested = next(as_good, best_shipped)
    return Findings(
        gains=_gains(trials, names, max_fpr, seed), subsets=subsets, suggested=suggested
    )


def _within_noise(shortfall: Array) -> bool:
    """The first draw is the estimate, and the rest are its resamples."""
    return bool(shortfall[0] <= max(NEGLIGIBLE, shortfall[1:].std()))


def gains(counts: PatternCounts, max_fpr: float, seed: int) -> list[Gain]:
    with careful_threads(), task("Leaving out each detector", len(counts.encoding) + 1) as advance:
        return _gains(Trials(counts, max_fpr, seed, advance), counts.encoding.names, max_fpr, seed)


def _gains(trials: Trials, names: list[str], max_fpr: float, seed: int) -> list[Gain]:
    everything = frozenset(range(len(names)))
    subsets = [everything, *(everything - {index} for index in range(len(names)))]
    with careful_threads():
        trials.run(subsets)
    full, *without = _detection(trials, subsets, max_fpr, seed)
    found = [
        Gain(name, *with_interval(full - own)) for name, own in zip(names, without, strict=True)
    ]
    return sorted(found, key=lambda gain: -gain.gain)


def _detection(trials: Trials, subsets: list[Subset], max_fpr: float, seed: int) -> Array:
    def measure(subset: Subset) -> Callable[[Array], Array]:
        sweep = sweeper(trials.test, trials.scores(subset))
        return lambda weight: tpr_at(sweep(weight), max_fpr)

    measures = [measure(subset) for subset in subsets]
    return resampled(trials.test, measures, seeded(seed, "intervals"), trials.groups)


def _price(subset: Subset, prices: Array) -> float:
    return round(float(prices[sorted(subset)].sum()), 10)


def _best_at_each_price(merit: dict[Subset, float], prices: Array, improving: bool) -> list[Subset]:
    """With `improving`, a dearer subset is listed only if it is better."""
    tried = [subset for subset in merit if subset]
    tried.sort(key=lambda subset: (_price(subset, prices), -merit[subset], sorted(subset)))
    front = tried[:1]
    for subset in tried[1:]:
        dearer = _price(subset, prices) > _price(front[-1], prices)
        better = merit[subset] > merit[front[-1]]
        if dearer and (better or not improving):
            front.append(subset)
    return front
