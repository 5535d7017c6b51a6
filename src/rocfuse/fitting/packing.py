"""Common patterns placed so that a deterministic rule fills its budget, as in a knapsack.

A threshold stops at the first pattern that does not fit, however much room is left. So the order
is planned for the budget: a common pattern goes early if it is likely to fit, and late if not.
Where that is a gamble, a second order is kept in reserve, and the two share the risk.

The plan uses the fitting cases and the number of held-out negatives, and nothing in those. Each
order is one more frozen ranking, which the usual recipe certifies exactly.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rocfuse.common.arrays import Array, running_total
from rocfuse.counts.patterns import PatternCounts
from rocfuse.curve.sweep import Sweep
from rocfuse.encoding.keys import find
from rocfuse.scorers.scorer import Lookup, Scorer

LEAST_CASES = 3
LEAST_PART = 0.05  # of the room; a pattern that takes less cannot waste much
LARGE_PART = 0.15
MOST_COMMON = 40
BLOCKS = 60  # the other patterns keep their order, and are pooled into about so many blocks
MODEL_WORTH = 40  # cases: how strongly a pattern's score holds against its own counts
GAMBLES = 3  # so many of the commonest patterns are tried both first and last
SURE = 0.03  # a chance this near to 0 or 1 is no gamble
DRAWS = 2000
PREMIUM = 0.02  # the share of detection paid for a reserve, since the plan's own odds are rough
CHEAP_RESERVE = 10  # with so many false alarms allowed, giving up one costs little
LEAST_GAIN = 0.005  # relative; without one, the order by likelihood ratio stays


@dataclass(frozen=True, kw_only=True)
class Room:
    """How many false alarms the deciding negatives allow, as seen from the fitting ones."""

    allowed: int
    deciding: int
    fitting: float
    shared: tuple[int, int] | None = None
    """What each of two orders is allowed if they share the risk; None if they cannot."""

    @property
    def size(self) -> float:
        """In fitting negatives."""
        return (self.allowed + 1) * self.fitting / self.deciding

    @property
    def reach(self) -> float:
        """Past so many fitting negatives, there is next to no chance of passing."""
        spread = math.sqrt(self.size * (1 + self.fitting / self.deciding))
        return min(self.fitting, self.size + 6 * spread + 4)

    @cached_property
    def chance_to_pass(self) -> Callable[[Array], Array]:
        """From the fitting negatives in a set of patterns, that it holds no more than allowed."""
        from scipy.special import betaincc, betaincinv

        grid = np.linspace(max(0, 2 * self.size - self.reach), self.reach, BLOCKS)[:, None]
        quantiles = (np.arange(32) + 0.5) / 32
        rates = betaincinv(grid + 0.5, self.fitting - grid + 1, quantiles)
        passes = betaincc(self.allowed + 1, self.deciding - self.allowed, rates).mean(axis=1)
        return lambda negatives: np.interp(negatives, grid[:, 0], passes, right=0)


@dataclass(frozen=True, eq=False)
class _Items:
    """Common patterns and blocks of the others, most suspicious first."""

    scores: Array
    """The highest in each."""
    negatives: Array
    positives: Array
    pattern: Array
    """The place of a common pattern among the merged counts; -1 for a block."""
    floor: int
    """The lowest score in any."""


@dataclass(frozen=True, eq=False)
class _Order:
    items: Array
    moved: frozenset[int] = frozenset()

    def without(self, item: int) -> Array:
        return np.asarray(self.items[self.items != item])

    def with_item_at(self, item: int, place: int) -> _Order:
        return _Order(np.insert(self.without(item), place, item), self.moved | {item})


def packings(
    patterns: PatternCounts, movable: Array, unseen: PatternCounts, scorer: Scorer, room: Room
) -> list[Lookup]:
    """For one order or two, the new scores of the patterns that move. Often none does.

    `patterns` are the merged fitting cases, and `movable` marks those that may move. `unseen` are
    the same cases, or some of them, with their out-of-fold scores if they have any.
    """
    items = _items(patterns, movable, unseen, scorer, room)
    if items is None:
        return []
    best = _best_order(items, room)
    return [_moves(order, items, patterns) for order in _with_reserve(best, items, room)]


def expected_detection(sweep: Sweep, room: Room) -> float:
    """What the rule is likely to detect, for a ranking with this sweep of unseen fitting cases."""
    mass = np.array([np.diff(sweep.fpr) * room.fitting, np.diff(sweep.tpr)])
    places = np.arange(mass.shape[1])
    common = (mass[0] >= max(LEAST_CASES, LARGE_PART * room.size)) & (mass[1] > 0)
    common &= np.cumsum(common) <= MOST_COMMON
    items = _pooled(-places, mass, np.where(common, places, -1), room.reach)
    passes = room.chance_to_pass
    order = _best_order(items, room).items
    return float(items.positives[order] @ passes(np.cumsum(items.negatives[order])))


def _moves(order: _Order, items: _Items, patterns: PatternCounts) -> Lookup:
    """A pattern that moved, or that would tie with the item after it, scores just above that."""
    moves = {}
    score = items.floor - len(order.moved) - 1
    for item in order.items[::-1].tolist():
        tied = items.pattern[item] >= 0 and items.scores[item] <= score
        if item in order.moved or tied:
            score += 1
            moves[int(items.pattern[item])] = score
        else:
            score = int(items.scores[item])
    places = sorted(moves)
    return Lookup(patterns.keys[places], np.array([moves[place] for place in places], np.int64))


def expected_mass(mass: Array, log_ratios: Array, totals: tuple[int, int], worth: float) -> Array:
    """A few cases say little about their own classes, so their ratio counts as `worth` more.

    `totals` are the negatives and positives that the ratios were learned from.
    """
    from scipy.special import expit

    chance = expit(log_ratios + math.log(totals[1] / totals[0]))
    cases = mass.sum(axis=0)
    share = (mass[1] + worth * chance) / (cases + worth)
    return np.array([cases * (1 - share), cases * share])


def _items(
    patterns: PatternCounts, movable: Array, unseen: PatternCounts, scorer: Scorer, room: Room
) -> _Items | None:
    def expected(mass: Array, scores: Array, worth: float) -> Array:
        return expected_mass(mass, scores / scorer.scale, patterns.totals, worth)

    often = np.flatnonzero(movable & (patterns.cases.sum(axis=0) >= LEAST_CASES))
    scores = scorer.score(patterns.keys[often], patterns.encoding)
    mass = expected(patterns.case_mass[:, often], scores, MODEL_WORTH)
    heavy = np.flatnonzero(mass[0] >= LEAST_PART * room.size)
    heavy = np.sort(heavy[np.argsort(-scores[heavy], kind="stable")[:MOST_COMMON]])
    if not len(heavy):
        return None
    light = find(patterns.keys[often[heavy]], unseen.keys) < 0
    stands_for = np.divide(patterns.totals, unseen.totals)[:, None]
    light_mass = expected(unseen.case_mass * stands_for, unseen.tags["score"], worth=1)[:, light]
    return _pooled(
        scores=np.r_[scores[heavy], unseen.tags["score"][light]],
        mass=np.hstack([mass[:, heavy], light_mass]),
        pattern=np.r_[often[heavy], np.full(light_mass.shape[1], -1)],
        reach=room.reach,
    )


def _pooled(scores: Array, mass: Array, pattern: Array, reach: float) -> _Items:
    """Only as far down the order as a rule could reach if it skipped every common pattern."""
    order = np.argsort(-scores, kind="stable")
    before = running_total(np.where(pattern[order] < 0, mass[0, order], 0))[:-1]
    order = order[before <= reach]
    common = pattern[order] >= 0
    step = np.floor(before[: len(order)] / reach * BLOCKS)
    next_block = (step[1:] != step[:-1]) & (scores[order][1:] != scores[order][:-1])
    starts = np.r_[True, common[1:] | common[:-1] | next_block]
    item = np.cumsum(starts) - 1
    return _Items(
        scores=scores[order[starts]],
        negatives=np.bincount(item, mass[0, order]),
        positives=np.bincount(item, mass[1, order]),
        pattern=pattern[order[starts]],
        floor=int(scores[order[-1]]),
    )


def _best_order(items: _Items, room: Room, start: _Order | None = None, fixed: int = -1) -> _Order:
    """Move one common pattern at a time, for as long as that raises the expected detection."""
    passes = room.chance_to_pass
    order = start or _Order(np.arange(len(items.scores)))
    common = [item for item in np.flatnonzero(items.pattern >= 0).tolist() if item != fixed]
    # With few negatives, a small gain is more likely a fluke of theirs.
    least_gain = max(LEAST_GAIN, 0.15 / math.sqrt(room.size))
    while common:
        now = items.positives[order.items] @ passes(np.cumsum(items.negatives[order.items]))
        worth = {item: _worth_by_place(items, order.without(item), item, passes) for item in common}
        item = max(common, key=lambda item: worth[item].max())
        if worth[item].max() <= now * (1 + least_gain) + 1e-9:
            break
        order = order.with_item_at(item, int(worth[item].argmax()))
    return order


def _with_reserve(best: _Order, items: _Items, room: Room) -> list[_Order]:
    """The best order alone; or one large pattern both first and last, if that is worth the risk."""
    if room.shared is None or room.allowed < CHEAP_RESERVE:
        return [best]
    passes = room.chance_to_pass
    large = np.flatnonzero((items.pattern >= 0) & (items.negatives >= LARGE_PART * room.size))
    # Only a pattern that may or may not fit is a gamble.
    ahead = np.cumsum(items.negatives[best.items])[np.argsort(best.items)]
    large = large[(passes(items.negatives[large]) > SURE) & (passes(ahead[large]) < 1 - SURE)]
    pairs: list[list[_Order]] = []
    for item in large[np.argsort(-items.positives[large], kind="stable")[:GAMBLES]].tolist():
        first = best.with_item_at(item, 0)
        last = _best_order(items, room, best.with_item_at(item, len(best.items) - 1), fixed=item)
        pairs += [[first, last], [last, first]]
    rng = np.random.default_rng(0)
    # Even an item with no negatives so far has some; one case's worth of doubt goes by positives.
    doubt = items.positives / items.positives.sum()
    rates = rng.gamma(items.negatives + doubt, size=(DRAWS, len(doubt))) / room.fitting
    false_alarms = rng.poisson(rates * room.deciding)

    def outcomes(order: _Order, allowed: int) -> Array:
        """The logarithm makes a sure rule count for more than a lottery with the same mean."""
        passed = np.cumsum(false_alarms[:, order.items], axis=1) <= allowed
        return np.asarray(
            np.log(passed @ items.positives[order.items] + items.positives.sum() / 50)
        )

    worth = [np.maximum(*map(outcomes, pair, room.shared)).mean() for pair in pairs]
    if not pairs or max(worth) <= outcomes(best, room.allowed).mean() - PREMIUM:
        return [best]
    return pairs[int(np.argmax(worth))]


def _worth_by_place(
    items: _Items, others: Array, item: int, passes: Callable[[Array], Array]
) -> Array:
    """The expected detection with the item before each of the others, and after them all."""
    spent = running_total(items.negatives[others])
    with_item = passes(spent + items.negatives[item])
    before = running_total(items.positives[others] * passes(spent[1:]))
    after = running_total((items.positives[others] * with_item[1:])[::-1])[::-1]
    return np.asarray(before + items.positives[item] * with_item + after)
