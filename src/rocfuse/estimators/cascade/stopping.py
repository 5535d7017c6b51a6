"""When a cascade stops: wherever going on would cost more than the detection that it may save."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from rocfuse.common.arrays import Array, running_total
from rocfuse.curve.sweep import Sweep
from rocfuse.estimators.cascade.imitation import Lessons
from rocfuse.scorers.ranking import FLOOR
from rocfuse.scorers.stages import OPEN

LEAST_REGRET = 0.03  # even on the threshold a changed verdict has a cost, since it may not fit
SELDOM = 0.002  # of the cases: a stage that fewer reach is not worth having
IDLE = 0.03  # of the cases that reach it: a stage that settles fewer joins the next
TRIED = 5  # thresholds at which a plan's price is judged

Passes = Callable[[Array], Array]
"""From false-alarm rates on the fitting cases, the chance that the certificate allows each."""


@dataclass(frozen=True, kw_only=True)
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


@dataclass(frozen=True, eq=False, kw_only=True)
class Stopping:
    lessons: Lessons
    scores: list[Array]
    """After each stage but the last, which is the full ranking."""
    prices: Array
    """Of each stage."""
    passes: Passes

    @cached_property
    def _thresholds(self) -> Array:
        return likely_thresholds(self.lessons, self.lessons.scores, self.passes)[0][::2]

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

    def plan(self, worth: float, most_stages: int | None = None) -> Plan:
        """For a price per unit of detection, by backward induction."""
        clearing, alarming = (worth * side for side in self._regrets)
        traffic = np.tile(self.lessons.traffic, len(self._thresholds))
        last = len(self.scores) if most_stages is None else min(most_stages - 1, len(self.scores))
        ahead = np.zeros(len(traffic))
        windows: list[tuple[int, int]] = []
        for stage in reversed(range(min(last + 1, len(self.scores)))):
            place = self._positions[stage][1]
            going = np.full(len(ahead), 1e6 * worth)
            if stage < last:
                going = ahead + traffic * self.prices[stage + 1]
            low, high = _window(place, clearing, going, alarming)
            ahead = np.select([place < low, place >= high], [clearing, alarming], going)
            windows.insert(0, (low, high))
        margins = [self._margins(stage, *window) for stage, window in enumerate(windows)]
        still = np.ones(len(traffic), bool)
        for stage, (low, high) in enumerate(windows[:last]):
            place = self._positions[stage][1]
            goes_on = still & (place >= low) & (place < high)
            if traffic[goes_on].sum() <= SELDOM * traffic.sum():
                return self.plan(worth, stage + 1)
            if traffic[still & ~goes_on].sum() <= IDLE * traffic[still].sum():
                margins[stage] = (OPEN, OPEN)
            else:
                still = goes_on
        return self._judged(margins, last)

    def _margins(self, stage: int, low: int, high: int) -> tuple[int, int]:
        """As wide as the window allows, so that what is settled has its limit on the threshold."""
        positions = self._positions[stage][0]
        below = int(positions[high]) if high < len(positions) else OPEN
        above = -1 - int(positions[low - 1]) if low else OPEN
        return below, above

    def _judged(self, margins: list[tuple[int, int]], last: int) -> Plan:
        """Ties and a moved threshold can undo a plan, so it is tried as the rule would run."""
        scores = self.lessons.scores
        offset = None
        if last < len(self.scores):
            below, above = margins.pop()
            offset = above if above < OPEN else -below if below < OPEN else 0
            scores = self.scores[last] + offset
        low = np.full(len(scores), FLOOR)
        high = -low
        limits = []
        for own, (below, above) in zip(self.scores, margins, strict=False):
            low, high = np.clip([own - below, own + above], low, high)
            limits.append((low, high))
        scores = np.clip(scores, low, high)
        thresholds, detection = likely_thresholds(self.lessons, scores, self.passes)
        prices = np.full(TRIED, self.prices[0])
        for (low, high), price in zip(limits, self.prices[1:], strict=False):
            goes_on = (low < thresholds[:, None]) & (high >= thresholds[:, None])
            prices += price * (goes_on @ self.lessons.traffic)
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
