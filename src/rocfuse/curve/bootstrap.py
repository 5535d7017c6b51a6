"""The stratified bootstrap: each class is resampled on its own, as counts."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from rocfuse.common.arrays import Array, running_total
from rocfuse.common.errors import check_share, check_whole
from rocfuse.common.progress import tracked
from rocfuse.curve.delong import check_cases
from rocfuse.curve.sweep import Sweep


def percentiles(
    sweep: Sweep,
    measure: Callable[[Sweep], Array | float],
    confidence: float,
    resamples: int,
    seed: int,
) -> Array:
    """The lower and upper percentile of a measure over resampled curves."""
    check_cases(sweep, "A bootstrap interval", 2)
    tail = (1 - check_share("confidence", confidence, ends=False)) / 2
    rng = np.random.default_rng(check_whole("seed", seed))
    corners = corners_only(sweep)
    negative_shares = np.diff(corners.fp) / corners.negatives
    positive_shares = np.diff(corners.tp) / corners.positives
    values = []
    for _ in tracked(range(check_whole("resamples", resamples, 2)), "Resampling", resamples):
        fp = running_total(rng.multinomial(corners.negatives, negative_shares))
        tp = running_total(rng.multinomial(corners.positives, positive_shares))
        values.append(measure(Sweep(corners.scores, fp, tp)))
    return np.asarray(np.quantile(np.array(values), [tail, 1 - tail], axis=0))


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
