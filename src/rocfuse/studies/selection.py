"""Which detectors to keep."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rocfuse.common.arrays import Array, seeded
from rocfuse.common.progress import task
from rocfuse.counts.patterns import PatternCounts
from rocfuse.curve.bootstrap import tpr_at
from rocfuse.estimators.auto.training import careful_threads
from rocfuse.studies.resampling import resampled, sweeper, with_interval
from rocfuse.studies.subsets import Subset, Trials, planned_trials, search

NEGLIGIBLE = 0.005  # detection


@dataclass(frozen=True)
class Gain:
    """The detection that is lost when this one detector is left out. Copies hide each other."""

    detector: str
    gain: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Choice:
    """The best subset found at its size or price, with its cross-validated detection."""

    detectors: tuple[str, ...]
    price: float
    tpr: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Findings:
    gains: list[Gain]
    subsets: list[Choice]
    suggested: Choice


def select(counts: PatternCounts, max_fpr: float, prices: Array | None, seed: int) -> Findings:
    names = counts.encoding.names
    costs = np.ones(len(names)) if prices is None else prices
    with careful_threads(), task("Trying subsets", planned_trials(len(names))) as advance:
        trials = Trials(counts, max_fpr, seed, advance)
        search(trials, costs)
    front = _best_at_each_price(trials.merit, costs, improving=prices is not None)
    draws = _detection(trials, front, max_fpr, seed)
    subsets = [
        Choice(tuple(names[n] for n in sorted(subset)), _price(subset, costs), *with_interval(own))
        for subset, own in zip(front, draws, strict=True)
    ]
    best = draws[np.argmax([trials.merit[subset] for subset in front])]
    level = [(best - own)[0] <= max(NEGLIGIBLE, (best - own)[1:].std()) for own in draws]
    return Findings(_gains(trials, names, max_fpr, seed), subsets, subsets[level.index(True)])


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

    return resampled(
        trials.test, list(map(measure, subsets)), seeded(seed, "intervals"), trials.groups
    )


def _price(subset: Subset, prices: Array) -> float:
    return round(float(prices[sorted(subset)].sum()), 10)


def _best_at_each_price(merit: dict[Subset, float], prices: Array, improving: bool) -> list[Subset]:
    """With `improving`, a dearer subset is listed only if it is better."""
    front: list[Subset] = []
    for subset in sorted(
        filter(None, merit), key=lambda s: (_price(s, prices), -merit[s], sorted(s))
    ):
        dearer = not front or _price(subset, prices) > _price(front[-1], prices)
        if dearer and not (improving and front and merit[subset] <= merit[front[-1]]):
            front.append(subset)
    return front
