"""Iterative Boolean Combination (Khreich, Granger, Miri and Sabourin, 2010)."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.curve.hull import hull_points
from rocfuse.estimators.short.candidates import joint_rates

MAX_ROUNDS = 10
MAX_FOLDINGS = 400  # over all rounds, so that very many detectors get a single one

# Each function is its value for (a, b) = 00, 01, 10, 11. The other six ignore an input.
FUNCTIONS = np.array(
    [t for t in itertools.product((0, 1), repeat=4) if t[:2] != t[2:] and t[::2] != t[1::2]]
)


def iterated_combination(detectors: Sequence[Callable[[], Array]], shares: Array) -> Array:
    """The verdicts of the final hull's corners. Each detector gives its thresholds' verdicts.

    `shares` holds each entry's part of the false-alarm rate and of the detection rate.
    """
    shares = shares.astype(np.float32)
    corners = detectors[0]()  # all its thresholds: alone it may be worthless, as in XOR
    area = 0.0
    for done in range(max(1, min(MAX_ROUNDS, MAX_FOLDINGS // len(detectors)))):
        before = area
        for conditions in detectors if done else detectors[1:]:
            pairs = _best_pairs(corners, conditions(), shares)
            corners, area = _corners(np.vstack([corners, pairs]), shares)
        if area <= before + 1e-4:
            break
    return _corners(corners, shares)[0]


def _best_pairs(first: Array, second: Array, shares: Array) -> Array:
    """Of the ten functions of every pair, those on the hull of them all."""
    a = first.astype(np.float32)
    b = second.astype(np.float32)
    both = joint_rates(a, b, shares)
    in_a = (shares @ a.T)[:, :, None]
    in_b = (shares @ b.T)[:, None, :]
    cells = np.array([1 - in_a - in_b + both, in_b - both, in_a - both, both])
    rates = np.tensordot(FUNCTIONS, cells, 1).swapaxes(0, 1)
    function, left, right = np.unravel_index(_on_hull(*rates.reshape(2, -1)), rates.shape[1:])
    inputs = 2 * first[left] + second[right]  # each entry's (a, b) as a binary number
    return np.take_along_axis(FUNCTIONS[function].astype(bool), inputs, axis=1)


def _corners(verdicts: Array, shares: Array) -> tuple[Array, float]:
    verdicts = np.vstack([np.zeros_like(verdicts[:1]), np.ones_like(verdicts[:1]), verdicts])
    fpr, tpr = shares @ verdicts.T.astype(np.float32)
    kept = _on_hull(fpr, tpr)
    return verdicts[kept], float(np.trapezoid(tpr[kept], fpr[kept]))


def _on_hull(fpr: Array, tpr: Array) -> Array:
    x, y = (np.r_[rates.astype(float).round(6).clip(0, 1), 0, 1] for rates in (fpr, tpr))
    order = np.lexsort((y, x))
    kept = order[hull_points(x[order], y[order])]
    return np.asarray(kept[kept < len(fpr)])
