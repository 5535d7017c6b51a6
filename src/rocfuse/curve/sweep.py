"""A threshold swept from the most suspicious score to the least, and the areas under its curve."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rocfuse.common.arrays import Array, run_starts, running_total, sum_by
from rocfuse.common.errors import RocfuseError, check_share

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
