"""A detector's levels as numbers that models can learn from. None of this sees the labels."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from rocfuse.common.arrays import Array
from rocfuse.encoding.detector import Detector

KNOTS = (0.1, 0.3, 0.5, 0.7, 0.9)
GRADES = 8  # up to this many numbers, each also gets an indicator of its own


def additive_basis(detector: Detector, cases: Array, bends: bool) -> Array:
    """Shaped (levels, features). Bends are small beside the trend, so regularising straightens."""
    numbers = len(detector.values)
    columns = _indicators(detector, cases, most=200)
    if numbers == 2:
        columns.append(_on_numbers(detector, np.array([-0.5, 0.5]), 0))
    elif numbers > 2:
        rank = _ranks(cases[:numbers])
        columns.append(_on_numbers(detector, ndtri(rank) / 2, 0))
        if numbers <= GRADES and bends:
            columns += [_on_numbers(detector, row / 2, 0) for row in np.eye(numbers)]
        elif bends:
            ramps = (np.clip((rank - knot) / 0.2, -0.5, 0.5) * 0.6 for knot in KNOTS)
            columns += [_on_numbers(detector, ramp, 0) for ramp in ramps]
    if not columns:
        return np.zeros((detector.size, 0))
    basis, share = np.array(columns).T, cases / cases.sum()
    basis = basis - share @ basis
    # Halfway to standardising: a rule that seldom fires may weigh more, but not without limit.
    spread = np.sqrt(share @ basis**2 + 5 / cases.sum())
    return np.asarray(basis / np.sqrt(2 * spread))


def tree_positions(detector: Detector, cases: Array) -> list[Array]:
    """For each feature that trees may cut, where each level lies on it."""
    numbers = len(detector.values)
    if numbers == 2 and not detector.words:  # an abstention lies between no and yes
        return [_on_numbers(detector, np.array([0.0, 1.0]), 0.5)]
    columns = _indicators(detector, cases, most=24)
    if numbers > 1:
        # Random cuts should find both the crowded stretches and the wide gaps of a score.
        rank = _ranks(cases[:numbers])
        position = (rank + _stretched(detector.values, rank)) / 2
        columns.append(_on_numbers(detector, position, float(np.interp(0.5, rank, position))))
    return columns


def _indicators(detector: Detector, cases: Array, most: int) -> list[Array]:
    """For the commonest of the levels that are not numbers."""
    others = np.arange(len(detector.values), detector.size)
    if detector.size <= 2:
        others = others[: detector.size - 1]
    commonest = np.sort(others[np.argsort(-cases[others], kind="stable")[:most]])
    return [(np.arange(detector.size) == level).astype(float) for level in commonest]


def _on_numbers(detector: Detector, values: Array, elsewhere: float) -> Array:
    return np.concatenate([values, np.full(detector.size - len(values), elsewhere)])


def _ranks(cases: Array) -> Array:
    return np.asarray((np.cumsum(cases) - cases / 2 + 0.5) / (cases.sum() + 1))


def _stretched(values: Array, rank: Array) -> Array:
    """The values from 0 to 1, with outliers and infinities clipped."""
    finite = np.isfinite(values)
    if finite.sum() < 2:
        return rank
    ends = np.searchsorted(rank[finite], (0.01, 0.99)).clip(0, finite.sum() - 1)
    low, high = values[finite][ends] / 2
    return (np.clip(values / 2, low, high) - low) / (high - low) if high > low else rank
