"""A rate within one class, such as that of false alarms, from cases that were labelled by chance.

The rate is at least a limit just when (event - limit) * (is of the class) has a mean of at least
zero, which `mean_test` can refute. Where a case has no label, a guess g stands for being of the
class. A case that was labelled with chance p has g + (truth - g) / p. That is right on average
whatever the guess, and steadier than truth / p if the guess is good. A guess of zero needs no
unlabelled case, so it serves when those were dropped.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rocfuse.certificate.mean_test import p_value
from rocfuse.common.arrays import Array, run_starts

CAPS = 24  # so many are tried
COIN_STEPS = 32


@dataclass(frozen=True, eq=False, kw_only=True)
class Weighing:
    """What a case counts for in the class: if labelled as of it, as of the other, or not at all."""

    chance: Array
    guess: Array
    kept: Array
    """For each of the three, a case's chance of being among these rather than used elsewhere."""

    @cached_property
    def odds(self) -> Array:
        """The unlabelled cases that each labelled one stands for."""
        return np.asarray(1 / np.where(self.chance > 0, self.chance, 1) - 1)

    def only(self, entries: Array) -> Weighing:
        return Weighing(chance=self.chance[entries], guess=self.guess[entries], kept=self.kept)

    def weights(self, guess: Array) -> Array:
        each = [1 + (1 - guess) * self.odds, -guess * self.odds, guess]
        return np.asarray(np.array(each) / self.kept[:, None])

    def values(self, stakes: Array, cap: float) -> Array:
        """Stakes times weights. Guesses move just so far that no label could pass the cap."""
        size = np.maximum(np.abs(stakes), 1e-100)
        odds = np.maximum(self.odds, 1e-100)
        least = 1 - (cap * self.kept[0] / size - 1) / odds
        most = cap * self.kept[1] / size / odds
        moved = np.where(stakes > 0, np.maximum(self.guess, least), np.minimum(self.guess, most))
        values = stakes * self.weights(np.clip(moved, 0, 1))
        # No labelled case stands for one whose chance was 0, or 1. So it counts at its worst.
        values[2] = np.where(self.odds > 0, values[2], np.maximum(stakes, 0) / self.kept[2])
        return np.asarray(values)


@dataclass(frozen=True, eq=False, kw_only=True)
class WeightedRate:
    """Entries run from the likeliest event to the least likely. Equal `scores` stay together."""

    scores: Array
    cases: Array
    """Three rows, as in `Weighing`."""
    weighing: Weighing
    least_chance: float
    pilot: Array | None = None
    """Each entry's cases in the whole table, as told by unlabelled ones that the test never sees.

    They choose the test's cap. Without them, every guess must be zero.
    """

    def estimate(self, event: Array) -> float:
        weights = (self.weighing.weights(self.weighing.guess) * self.cases).sum(axis=0)
        if weights.sum() <= 0:
            return math.nan
        # A guess that is too high can take the sum below what was plainly seen.
        seen = event @ self.cases[0]
        return float(min(1, max(event @ weights, seen) / weights.sum()))

    def bounds(self, event: Array, confidence: float) -> tuple[float, float]:
        """One-sided, each at the confidence. `event` is each entry's chance of it."""
        return 1 - self.upper(1 - event, confidence), self.upper(event, confidence)

    def upper(self, event: Array, confidence: float) -> float:
        from scipy.optimize import brentq

        def excess(limit: float) -> float:
            stakes = event - limit
            cap = self._cap(stakes, limit, confidence)
            return self._p_value(self.weighing.values(stakes, cap), cap) - (1 - confidence)

        ends = 1e-15, 1 - 1e-12
        if excess(ends[1]) >= 0:
            return 1.0
        if excess(ends[0]) <= 0:
            return ends[0]
        return float(brentq(excess, *ends, xtol=1e-13, rtol=1e-7, maxiter=200))

    def reach(self, limit: float, confidence: float, *, coins: bool) -> tuple[int, float] | None:
        """How many entries may have the event, and with `coins`, what share of the next score.

        Thresholds are tested from the strictest, until one fails. None if the first does.
        """
        if limit == 1:
            return len(self.scores), 0.0
        cap = self._cap(self._likely_event(limit) - limit, limit, confidence)
        without = self.weighing.values(np.full(len(self.scores), -limit), cap)
        within = self.weighing.values(np.full(len(self.scores), 1 - limit), cap)
        either = np.maximum(within, without)
        edges = np.r_[run_starts(self.scores), len(self.scores)]

        def passes(start: int, stop: int, between: Array) -> bool:
            values = np.hstack([within[:, :start], between[:, start:stop], without[:, stop:]])
            return self._p_value(values, cap) <= 1 - confidence

        def all_pass(first: int, last: int) -> bool:
            """At the worse of its two values, each entry between covers every threshold there."""
            return passes(edges[first], edges[last], within if last == first + 1 else either)

        if not passes(0, 0, within):
            return None
        point = _last_passing(all_pass, len(edges) - 1)
        share = 0.0
        if coins and point + 1 < len(edges):
            for step in range(1, COIN_STEPS):
                partly = self.weighing.values(
                    np.full(len(self.scores), step / COIN_STEPS - limit), cap
                )
                if not passes(edges[point], edges[point + 1], partly):
                    break
                share = step / COIN_STEPS
        return int(edges[point]), share

    def _p_value(self, values: Array, cap: float) -> float:
        return p_value(values.ravel(), self.cases.ravel(), cap)

    def _likely_event(self, limit: float) -> Array:
        """As far down as the pilot expects the limit to allow."""
        if self.pilot is None:
            return np.zeros(len(self.scores))
        expected = self.pilot * self.weighing.guess
        return np.asarray(np.cumsum(expected) <= limit * expected.sum(), float)

    def _cap(self, stakes: Array, limit: float, confidence: float) -> float:
        """A low cap costs the test less, but spoils more guesses. Any is valid."""
        kept = self.weighing.kept
        if self.pilot is None:
            return float((1 - limit) / (self.least_chance * kept[0]))
        tried = np.flatnonzero(self.pilot)
        stakes = stakes[tried]
        own = self.weighing.only(tried)
        outcomes = np.array([own.guess * own.chance, (1 - own.guess) * own.chance, 1 - own.chance])
        expected = outcomes * self.pilot[tried] * kept[:, None]
        lowest = (1 - limit) / kept[[0, 2]].min()
        highest = (stakes * own.weights(own.guess)).max(initial=lowest)
        penalty = -math.log1p(-confidence)

        def slack(cap: float) -> float:
            """About how far below zero the sum must be to pass."""
            variance = float((expected * own.values(stakes, cap) ** 2).sum())
            return cap + math.hypot((penalty - 1) * cap, math.sqrt(penalty * variance))

        return float(min(np.geomspace(lowest, highest, CAPS), key=slack))


def _last_passing(all_pass: Callable[[int, int], bool], last: int) -> int:
    """The point before the first failure. Strides double while they pass, and halve if not."""
    point = 0
    stride = 1
    while stride and point < last:
        further = min(point + stride, last)
        if all_pass(point, further):
            stride = 2 * (further - point)
            point = further
        else:
            stride = (further - point) // 2
    return point
