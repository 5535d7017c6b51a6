"""Areas under a curve."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.errors import RocfuseError, check_share
from rocfuse.curve.sweep import Sweep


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


def partial_area(sweep: Sweep, low: float, high: float, *, along_tpr: bool = False) -> float:
    """Over a band of false-alarm rates; or, as pROC has it, specificity over detection rates."""
    if along_tpr:
        return area_between(sweep.tpr, 1 - sweep.fpr, low, high)
    return area_between(sweep.fpr, sweep.tpr, low, high)


def mcclish(raw: float, low: float, high: float, *, along_tpr: bool = False) -> float:
    """A partial area rescaled so that chance gives 0.5 and perfection 1."""
    best = high - low
    chance = (high**2 - low**2) / 2
    if along_tpr:
        chance = best - chance
    return (1 + (raw - chance) / (best - chance)) / 2


def band_measure(fpr: Any, tpr: Any, standardize: bool) -> Callable[[Sweep], float]:
    """The partial area over one band, as a function of the curve."""
    along_tpr = tpr is not None
    name = "tpr" if along_tpr else "fpr"
    band = tpr if along_tpr else fpr
    if (fpr is None) == (tpr is None) or np.shape(band) != (2,):
        raise RocfuseError("Give one band, lower end first: fpr=(0, 0.1) or tpr=(0.9, 1).")
    low, high = (check_share(name, end) for end in band)
    if low >= high:
        raise RocfuseError(f"{name}=({low:g}, {high:g}) is empty. Put the lower end first.")

    def measure(sweep: Sweep) -> float:
        raw = partial_area(sweep, low, high, along_tpr=along_tpr)
        return mcclish(raw, low, high, along_tpr=along_tpr) if standardize else raw

    return measure


def mean_detection(sweep: Sweep, max_fpr: float) -> float:
    """The mean detection rate over budgets from 0 to `max_fpr`."""
    return partial_area(sweep, 0, max_fpr) / max_fpr
