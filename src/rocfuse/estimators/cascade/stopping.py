"""When a cascade stops: wherever going on would cost more than the detection that it may save."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from rocfuse.common.arrays import Array, running_total
from rocfuse.curve.sweep import Sweep
from rocfuse.estimators.cascade.imitation import Lessons
from rocfuse.scorers.ranking import FLOOR
from rocfuse.scorers.stages import OPEN

LEAST_REGRET = 0.03  # even on the threshold a changed verdict has a cost, since it may not fit
SELDOM = 0.002  # of the cases, and of the positives: a stage that fewer reach is not worth having
IDLE = 0.03  # of the cases that reach it: a stage that settles fewer joins the next
LEAST_RATIO = 0.15
FEW_POSITIVES = 60
TRIED = 5  # thresholds at which a plan's price is judged

Passes = Callable[[Array], Array]
"""From false-alarm rates on the fitting cases, the chance that the certificate allows each."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    margins: list[tuple[int, int]]
    """Below and above, for each stage that may go on. Both are `OPEN` if it always does."""
    offset: int | None
    """If the last stage has a model of its own, what is added to its score."""
    price: float
    highest_price: float
    """Over the thresholds that are likely."""
    detection: float


def likely_thresholds(lessons: Lessons, scores: Array, passes: Passes) -> tuple[Array, float]:
    """Evenly likely places for the certified threshold; and the detection to be expected."""
    sweep = Sweep.of_masses(scores, *lessons.shares)
    chance = passes(sweep.fp[1:])
    stops_at = np.searchsorted(-chance, -(np.arange(TRIED) + 0.5) / TRIED)
    thresholds = sweep.scores[np.minimum(stops_at, len(chance) - 1)] + 1
    return thresholds, float(np.diff(sweep.tp) @ chance)


def planning_thresholds(lessons: Lessons, passes: Passes) -> Array:
    """Where the classes lie far apart, the budget reaches down to where false alarms seem free.

    A plan made there would alarm on everything at once. So none is made below a certain ratio.
    """
    sweep = Sweep.of_masses(lessons.scores, *lessons.shares)
    best = int((sweep.tp - LEAST_RATIO * sweep.fp).argmax())
    floor = sweep.scores[min(best, len(sweep.scores) - 1)] + 1
    return np.asarray(np.maximum(likely_thresholds(lessons, lessons.scores, passes)[0][::2], floor))


@dataclass(frozen=True, eq=False, kw_only=True)
class Stopping:
    lessons: Lessons
    scores: list[Array]
    """After each stage but the last, which is the full ranking."""
    trial: Lessons
    """The cases on which a plan is judged."""
    trial_scores: list[Array]
    trial_failures: list[Array]
    prices: Array
    """Of each stage."""
    passes: Passes

    @cached_property
    def _thresholds(self) -> Array:
        return planning_thresholds(self.lessons, self.passes)

    @cached_property
    def _regrets(self) -> tuple[Array, Array]:
        """The detection lost by clearing each entry, and by alarming, at each threshold."""
        clearing, alarming = [], []
        for threshold in self._thresholds.tolist():
            gap = np.abs(2 * expit(self.lessons.distances(threshold)) - 1)
            regret = self.lessons.balanced(threshold).sum(axis=0) * (gap + LEAST_REGRET)
            alarms = self.lessons.scores >= threshold
            clearing.append(regret * alarms)
            alarming.append(regret * ~alarms)
        return np.concatenate(clearing), np.concatenate(alarming)

    @cached_property
    def _positions(self) -> list[tuple[Array, Array]]:
        """For each stage: the distinct scores less thresholds, and each entry's place there."""
        less = (np.ravel(scores - self._thresholds[:, None]) for scores in self.scores)
        return [np.unique(own, return_inverse=True) for own in less]

    @cached_property
    def _offsets(self) -> list[int]:
        """For each stage, were it the last: what to add to its score."""
        clearing, alarming = self._regrets
        offsets = []
        for positions, place in self._positions:
            cut = int(running_total(np.bincount(place, clearing - alarming)).argmin())
            offsets.append(-1 - int(positions[cut - 1]) if cut else -int(positions[0]))
        return offsets

    def plans(
        self, worth: float, cautions: Sequence[float], most_stages: int | None = None
    ) -> list[Plan]:
        """For a price per unit of detection: one for each width that is added to its stops."""
        last = len(self.scores) if most_stages is None else min(most_stages - 1, len(self.scores))
        margins = np.array(self._best_margins(worth, last), np.int64).reshape(last, 2)
        wider = (np.minimum(OPEN, margins + round(nats * self.lessons.nat)) for nats in cautions)
        plans = [self._judged(self._trimmed(own.tolist())) for own in wider]
        return list(map(self._doubted, plans, cautions))

    def _doubted(self, plan: Plan, caution: float) -> Plan:
        """Among few positives, a stop that loses none may still lose about one in so many."""
        positives = self.lessons.counts.totals[1]
        if not 0 < positives < FEW_POSITIVES:
            return plan
        stops = sum(own != (OPEN, OPEN) for own in plan.margins) + (plan.offset is not None)
        risk = stops * math.exp(-caution) / (positives + 1)
        return replace(plan, detection=plan.detection * max(0, 1 - risk))

    def _best_margins(self, worth: float, last: int) -> list[tuple[int, int]]:
        """By backward induction, from the stage `last`."""
        clearing, alarming = (worth * side for side in self._regrets)
        ahead = np.zeros(len(clearing))
        if last < len(self.scores):
            positions, place = self._positions[last]
            ahead = np.where(positions[place] + self._offsets[last] < 0, clearing, alarming)
        margins = []
        for stage in reversed(range(last)):
            positions, place = self._positions[stage]
            going = ahead + self._traffic * self.prices[stage + 1]
            low, high = _window(place, clearing, going, alarming)
            ahead = np.where(place < low, clearing, np.where(place < high, going, alarming))
            # As wide as the window allows, so that what is settled has its limit on the threshold.
            below = int(positions[high]) if high < len(positions) else OPEN
            above = -1 - int(positions[low - 1]) if low else OPEN
            margins.append((below, above))
        return margins[::-1]

    @cached_property
    def _traffic(self) -> Array:
        return np.tile(self.lessons.traffic, len(self._thresholds))

    def _trimmed(self, margins: list[tuple[int, int]]) -> list[tuple[int, int]]:
        """Without the stages that hardly a case reaches, or the stops that hardly one takes."""
        still = np.arange(len(self._traffic))
        trimmed = []
        for (below, above), (positions, place) in zip(margins, self._positions, strict=False):
            own = positions[place[still]]
            goes_on = still[(own + above >= 0) & (own < below)]
            going = self._traffic[goes_on].sum()
            positives = self.lessons.shares[1, goes_on % len(self.lessons.traffic)].sum()
            if max(going, positives) <= SELDOM * len(self._thresholds):
                break
            if going >= (1 - IDLE) * self._traffic[still].sum():
                trimmed.append((OPEN, OPEN))
            else:
                trimmed.append((below, above))
                still = goes_on
        return trimmed

    def without_stops(self, most_stages: int) -> Plan:
        plan = self._judged([(OPEN, OPEN)] * min(most_stages - 1, len(self.scores)))
        return self._doubted(plan, caution=0)

    @cached_property
    def _verdicts(self) -> dict[tuple[tuple[int, int], ...], Plan]:
        return {}

    def _judged(self, margins: list[tuple[int, int]]) -> Plan:
        """Many worths give the same margins."""
        key = tuple(margins)
        if key not in self._verdicts:
            self._verdicts[key] = self._tried(margins)
        return self._verdicts[key]

    def _tried(self, margins: list[tuple[int, int]]) -> Plan:
        """Ties and a moved threshold can undo a plan, so it is tried as the rule would run."""
        scores = self.trial.scores
        offset = None
        if len(margins) < len(self.scores):
            offset = self._offsets[len(margins)]
            scores = self.trial_scores[len(margins)] + offset
        low = np.full(len(scores), FLOOR)
        high = -low
        limits = []
        stages = zip(self.trial_scores, self.trial_failures, margins, strict=False)
        for own, failed, (below, above) in stages:
            ends = np.where(failed, low, own - below), np.where(failed, high, own + above)
            low, high = (np.minimum(np.maximum(end, low), high) for end in ends)
            limits.append((low, high))
        scores = np.clip(scores, low, high)
        thresholds, detection = likely_thresholds(self.trial, scores, self.passes)
        prices = np.full(TRIED, self.prices[0])
        for (low, high), price in zip(limits, self.prices[1:], strict=False):
            goes_on = (low < thresholds[:, None]) & (high >= thresholds[:, None])
            prices += price * (goes_on @ self.trial.traffic)
        return Plan(
            margins=margins,
            offset=offset,
            price=float(prices.mean()),
            highest_price=float(prices.max()),
            detection=detection,
        )


def _window(place: Array, clearing: Array, going: Array, alarming: Array) -> tuple[int, int]:
    """The places that should go on: those before are cleared, and those after alarm."""
    costs = (running_total(np.bincount(place, cost)) for cost in (clearing, going, alarming))
    cleared, gone, alarmed = costs
    lows = cleared - gone
    high = int((np.minimum.accumulate(lows) + gone - alarmed).argmin())
    return high - int(lows[: high + 1][::-1].argmin()), high
