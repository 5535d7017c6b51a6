"""Many plans for a cascade, each with the price and the detection to be expected on new cases.

Order, models and stops all suit the cases that they were made from, and with many stages that can
hide a large loss. So each kind of plan is also made on folds, and tried on the cases left out.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.jobs import tracked
from rocfuse.estimators.cascade.imitation import Lessons, best_order, imitator, in_stages
from rocfuse.estimators.cascade.stopping import (
    Passes,
    Plan,
    Stopping,
    likely_thresholds,
    planning_thresholds,
)
from rocfuse.scorers.scorer import Scorer

FOLDS = 3
MANY_ENTRIES = 6000  # one fold of so many tells enough
WORTHS = 32  # so many prices are tried for a unit of detection
LENGTHS = (1, 2, 3, 5, 8, 12)  # and so many stages at most, besides all
SUBSETS = 16  # shorter beginnings of the order are also tried whole, with no stops
CAUTIONS = (0.3, 0.8, 1.8, 3.5, 7.0)  # nats by which to widen every stop

Lead = tuple[float, bool] | None
"""To begin the order with the best detectors within a price: it, and `best_order`'s `thrifty`."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Drafts:
    calls: list[tuple[int, ...]]
    scorers: list[Scorer]
    """For each stage but the last."""
    plans: list[Plan]
    detection: float
    """The full ranking's."""


def drafts(
    lessons: Lessons,
    prices: Array,
    passes: Passes,
    lead: Lead,
    rng: np.random.Generator,
) -> Drafts:
    sides = [(lessons, lessons), *_folds(lessons, rng)]
    whole, *folds = (
        _drafted(train, test, prices, passes, lead)
        for train, test in tracked(sides, "Planning the cascade", len(sides))
    )
    if not folds:
        return whole
    plans = []
    for place, plan in enumerate(whole.plans):
        lost = float(np.mean([fold.detection - fold.plans[place].detection for fold in folds]))
        detection = min(plan.detection, whole.detection - lost)
        plans.append(replace(plan, detection=max(0, detection)))
    return replace(whole, plans=plans)


def _folds(lessons: Lessons, rng: np.random.Generator) -> list[tuple[Lessons, Lessons]]:
    cases = lessons.counts.cases
    if min(lessons.counts.totals) < 5 * FOLDS:
        return []
    dealt = rng.multinomial(cases, [1 / FOLDS] * FOLDS)
    used = 1 if len(lessons.counts) > MANY_ENTRIES else FOLDS
    tests = [dealt[..., fold] for fold in range(used)]
    return [(lessons.part(cases - test), lessons.part(test)) for test in tests]


def _drafted(train: Lessons, test: Lessons, prices: Array, passes: Passes, lead: Lead) -> Drafts:
    threshold = float(np.median(planning_thresholds(train, passes)))
    order = best_order(train, threshold, prices)
    if lead is not None:
        first = best_order(train, threshold, prices, lead[0], thrifty=lead[1])
        order = first + [index for index in order if index not in first]
    calls = in_stages(order, prices)
    called = [order[: sum(map(len, calls[:stage]))] for stage in range(1, len(calls))]
    scorers = [imitator(train, threshold, own) for own in called]
    stopping = Stopping(
        lessons=train,
        scores=list(map(train.scored_by, scorers, called)),
        trial=test,
        trial_scores=list(map(test.scored_by, scorers, called)),
        trial_failures=list(map(test.failed, called)),
        prices=np.array([prices[list(own)].sum() for own in calls]),
        passes=passes,
    )
    worths = np.geomspace(prices[prices > 0].min() / 20, 5000 * prices.sum(), WORTHS).tolist()
    plans = [stopping.without_stops(length) for length in (*range(1, SUBSETS), len(prices))]
    for worth in worths:
        plans += stopping.plans(worth, (0, *CAUTIONS))
    for length in LENGTHS:
        for worth in worths[1::3]:
            plans += stopping.plans(worth, (0,), length)
    detection = likely_thresholds(test, test.scores, passes)[1]
    return Drafts(calls=calls, scorers=scorers, plans=plans, detection=detection)
