"""A threshold swept from the most suspicious score to the least, and the areas under its curve.

From rows, no indices are sorted: sorting values is several times faster than `argsort`. So all
scores are sorted together, the rarer class's apart, and the one is looked up in the other.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rocfuse.common.arrays import Array, run_starts, running_total, sum_by
from rocfuse.common.errors import RocfuseError, check_share
from rocfuse.common.jobs import WORTH_THREADS, blocks, each, shares

SLACK = 1e-12  # relative; lets 0.1 + 0.2 fit a budget of 0.3


@dataclass(frozen=True, eq=False)
class Sweep:
    """Point 0 never alarms; point i alarms on `scores[:i]`."""

    scores: Array
    """The distinct scores, most suspicious first."""
    fp: Array
    """Negatives alarmed on at each point: integers if they are cases, floats if weights."""
    tp: Array

    @classmethod
    def of_masses(
        cls, scores: Array, negatives: Array, positives: Array, *, lower: bool = False
    ) -> Sweep:
        ordered = np.sort(scores)
        values = ordered[run_starts(ordered)]
        if len(values) < 4096:
            place = np.searchsorted(values, scores)
        else:
            place = np.unique(scores, return_inverse=True)[1]
        order = slice(None, None, 1 if lower else -1)
        negatives = sum_by(place, negatives, len(values))[order]
        positives = sum_by(place, positives, len(values))[order]
        used = (negatives > 0) | (positives > 0)
        fp = running_total(negatives[used])
        tp = running_total(positives[used])
        return cls(values[order][used], fp, tp)

    @property
    def counted(self) -> bool:
        """Whether the masses are cases, which every bound and interval needs."""
        return bool(self.fp.dtype.kind != "f")

    @property
    def negatives(self) -> int:
        return int(self.fp[-1])

    @property
    def positives(self) -> int:
        return int(self.tp[-1])

    @cached_property
    def fpr(self) -> Array:
        return _shares(self.fp)

    @cached_property
    def tpr(self) -> Array:
        return _shares(self.tp)

    def last_within(self, max_fpr: float) -> int:
        return int(np.searchsorted(self.fpr, max_fpr * (1 + SLACK), "right")) - 1

    def first_reaching(self, min_tpr: float) -> int:
        return int(np.searchsorted(self.tpr, min_tpr * (1 - SLACK)))

    def mirrored(self) -> Sweep:
        """From the other end with the classes swapped, so that misses play the false alarms."""
        return Sweep(self.scores[::-1], self.tp[-1] - self.tp[::-1], self.fp[-1] - self.fp[::-1])

    def in_order(self, order: Array) -> Sweep:
        """Alarms on `scores[order]`, first to last."""
        fp = running_total(np.diff(self.fp)[order])
        tp = running_total(np.diff(self.tp)[order])
        return Sweep(self.scores[order], fp, tp)

    def only(self, points: Array) -> Sweep:
        """Keep these points, which start with the first and end with the last."""
        return Sweep(self.scores[points[1:] - 1], self.fp[points], self.tp[points])


def _shares(running: Array) -> Array:
    shares: Array = running / (running[-1] or np.nan)
    shares.flags.writeable = False
    return shares


def corners_only(sweep: Sweep) -> Sweep:
    """Neighbouring scores of one class lie on a straight line in every resample, so they merge."""
    flat = np.diff(sweep.tp) == 0
    upright = np.diff(sweep.fp) == 0
    inside = (flat[:-1] & flat[1:]) | (upright[:-1] & upright[1:])
    return sweep.only(np.flatnonzero(np.r_[True, ~inside, True]))


def tpr_at(sweep: Sweep, fpr: Array | float) -> Array:
    """The curve's height; on an upright stretch, its top."""
    return _height(sweep.fpr, sweep.tpr, np.asarray(fpr))


def fpr_at(sweep: Sweep, tpr: Array | float) -> Array:
    """The least false-alarm rate at which the curve reaches a height."""
    return -_height(-sweep.tpr[::-1], -sweep.fpr[::-1], -np.asarray(tpr))


def _height(x: Array, y: Array, at: Array) -> Array:
    last = np.searchsorted(x, at + 1e-14, "right") - 1
    after = np.minimum(last + 1, len(x) - 1)
    run = np.where(after > last, x[after] - x[last], 1)
    return np.asarray(y[last] + (y[after] - y[last]) * np.maximum(at - x[last], 0) / run)


def area(sweep: Sweep) -> float:
    """Exact for counts: one division of two integers."""
    if sweep.counted and (pairs := sweep.negatives * sweep.positives) < 2**62:
        return int(np.dot(np.diff(sweep.fp), sweep.tp[1:] + sweep.tp[:-1])) / (2 * pairs)
    return min(1.0, float(np.trapezoid(sweep.tpr, sweep.fpr)))


def area_between(x: Array, y: Array, low: float, high: float) -> float:
    """The area under straight lines through the points, from `low` to `high`."""
    first = np.searchsorted(x, low, "right")
    last = np.searchsorted(x, high, "left")
    at_low = np.interp(low, x[first - 1 : first + 1], y[first - 1 : first + 1])
    at_high = np.interp(high, x[last - 1 : last + 1], y[last - 1 : last + 1])
    x = np.concatenate(([low], x[first:last], [high]))
    y = np.concatenate(([at_low], y[first:last], [at_high]))
    return float(np.trapezoid(y, x))


def band_measure(fpr: Any, tpr: Any, standardize: bool) -> Callable[[Sweep], float]:
    """The partial area over one band, as a function of the curve.

    Over detection rates it is that of specificity, as pROC has it. McClish's standardizing
    rescales it so that chance gives 0.5 and perfection 1.
    """
    along_tpr = tpr is not None
    name = "tpr" if along_tpr else "fpr"
    band = tpr if along_tpr else fpr
    if (fpr is None) == (tpr is None) or np.shape(band) != (2,):
        raise RocfuseError("Give one band, lower end first: fpr=(0, 0.1) or tpr=(0.9, 1).")
    low, high = (check_share(name, end) for end in band)
    if low >= high:
        raise RocfuseError(f"{name}=({low:g}, {high:g}) is empty. Put the lower end first.")
    best = high - low
    chance = (high**2 - low**2) / 2
    if along_tpr:
        chance = best - chance

    def measure(sweep: Sweep) -> float:
        if along_tpr:
            raw = area_between(sweep.tpr, 1 - sweep.fpr, low, high)
        else:
            raw = area_between(sweep.fpr, sweep.tpr, low, high)
        return (1 + (raw - chance) / (best - chance)) / 2 if standardize else raw

    return measure


def mean_detection(sweep: Sweep, max_fpr: float) -> float:
    """The mean detection rate over budgets from 0 to `max_fpr`."""
    return area_between(sweep.fpr, sweep.tpr, 0, max_fpr) / max_fpr


def sweep_of_rows(positive: Array, score: Array) -> Sweep:
    """Higher is more suspicious. There must be no NaN."""
    every, hits = _sorted_with(score, positive)
    starts = run_starts(every)
    values = every if len(starts) == len(every) else every[starts]
    tp = running_total(np.bincount(_places(values, hits), minlength=len(values))[::-1])
    fp = np.zeros_like(tp)
    np.subtract(len(every), starts[::-1], out=fp[1:])
    fp -= tp
    return Sweep(values[::-1], fp, tp)


def turned(sweep: Sweep) -> Sweep:
    """The same scores from the other end. A NaN that was ranked last stays last."""
    order = np.arange(len(sweep.scores))[::-1]
    if sweep.scores[-1] != sweep.scores[-1]:
        order = np.roll(order, -1)
    return sweep.in_order(order)


def pairs_won(positive: Array, score: Array) -> tuple[int, int] | None:
    """Twice the pairs that a positive wins, a tie being half; and twice all pairs. None if NaN."""
    positives = int(np.count_nonzero(positive))
    pairs = 2 * positives * (len(score) - positives)
    if (ranks := _ranks_by_last_bit(positive, score)) is not None:
        return 2 * ranks - positives * (positives - 1), pairs
    rare = positive if 2 * positives <= len(score) else ~positive
    every, asked = _sorted_with(score, rare)
    if every[-1] != every[-1]:  # NaN sorts last
        return None
    below = each(lambda part: _twice_below(every, asked[part]), shares(len(asked)), len(score))
    won = sum(below) - len(asked) ** 2  # less the pairs within the rare class
    return (won if rare is positive else pairs - won), pairs


def _ranks_by_last_bit(positive: Array, score: Array) -> int | None:
    """The sum of the positives' ranks, from one sort of doubles that carry their label as last bit.

    That keeps the order unless two classes meet within that bit. Then, and for infinities and
    NaN, this gives None, so the result is always exact.
    """
    if score.dtype != np.float64 or len(score) < WORTH_THREADS:
        return None
    glimpse = score[:: max(1, len(score) // 20_000)]
    if len(np.unique(glimpse)) < len(glimpse):
        return None
    one = np.uint64(1)
    keys = np.empty(len(score), np.uint64)
    parts = blocks(len(score), 1 << 16)
    for rows in parts:  # too brief for threads, which would only queue for the interpreter
        np.bitwise_and(score[rows].view(np.uint64), ~one, out=keys[rows])
        keys[rows] |= positive[rows]
    ordered = keys.view(np.float64)
    each(np.ndarray.sort, _partitioned(ordered), len(score))
    if not np.isfinite(ordered[[0, -1]]).all():
        return None
    total = 0
    for rows in parts:
        own = keys[rows.start : rows.stop + 1]
        bare = (own & ~one).view(np.float64)
        label = (own.astype(np.uint8) & 1).view(bool)
        if ((bare[1:] == bare[:-1]) & (label[1:] != label[:-1])).any():
            return None
        places = np.flatnonzero(label[: rows.stop - rows.start])
        total += int(places.sum()) + rows.start * len(places)
    return total


def _partitioned(values: Array) -> list[Array]:
    """A part for each thread, arranged in place so that sorting each part sorts the whole."""
    parts = [values]
    while 2 * len(parts) <= len(shares(len(values))):
        for part in parts:
            part.partition(len(part) // 2)
        parts = [half for part in parts for half in np.split(part, [len(part) // 2])]
    return parts


def _sorted_with(score: Array, chosen: Array) -> tuple[Array, Array]:
    """All the scores in order, and the chosen rows' scores in order."""
    every = score.copy()
    some = score.take(np.flatnonzero(chosen))
    each(np.ndarray.sort, [*_partitioned(every), some], len(score))
    return every, some


def _places(ordered: Array, asked: Array) -> Array:
    """Where sorted values first stand in `ordered`. Searching stretch by stretch stays in cache."""
    parts = blocks(len(asked), 1024)
    edges = [*np.searchsorted(ordered, asked[::1024]).tolist(), len(ordered)]
    places = np.empty(len(asked), np.intp)
    for part, low, high in zip(parts, edges, edges[1:], strict=False):
        places[part] = low + ordered[low:high].searchsorted(asked[part])
    return places


def _twice_below(every: Array, asked: Array) -> int:
    """Twice the values below each asked one, plus those equal to it, of which it is one itself."""
    below = _places(every, asked)
    tied = np.flatnonzero(every.take(below + 1, mode="clip") == asked)
    others = np.searchsorted(every, asked[tied], "right") - below[tied] - 1
    return 2 * int(below.sum()) + len(asked) + int(others.sum())
