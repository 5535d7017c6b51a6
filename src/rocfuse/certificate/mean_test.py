"""Gaffke's test that the mean of independent values, none above a known cap, is below zero.

Add one case at the cap, and give every case an independent exponential weight. The chance that the
weighted sum is then positive is a p-value, for any number of cases (Gaffke, 2005; proved by Vlassis
and Thomas, 2026). With only two possible values it is the exact binomial test.
"""

import math

import numpy as np

from rocfuse.common.arrays import Array

BIN_WIDTH = 0.01  # relative; pooling such close values changes a variance by 1 part in 100,000
NEGLIGIBLE = 1e-14
BLOCK = 64
MOST_POINTS = 8192


def p_value(values: Array, cases: Array, cap: float) -> float:
    """Small if the mean is surely negative. It never falls when a value rises."""
    values, cases = _pooled(values / cap, cases)
    if not (values < 0).any():
        return 1.0
    return _chance_above_zero(np.r_[values, 1.0], np.r_[cases, 1.0])


def _pooled(values: Array, cases: Array) -> tuple[Array, Array]:
    used = (cases > 0) & (np.abs(values) > 1e-300)
    values = values[used]
    cases = cases[used].astype(float)
    bins = 2 * np.floor(np.log(np.abs(values)) / BIN_WIDTH).astype(np.int64) + (values > 0)
    bins -= bins.min(initial=0)
    totals = np.bincount(bins, cases)
    sums = np.bincount(bins, cases * values)
    return sums[totals > 0] / totals[totals > 0], totals[totals > 0]


def _chance_above_zero(scales: Array, shapes: Array) -> float:
    """For a sum of gamma variables, whose largest scale is 1.

    Its moment generating function is inverted along the upright line through the saddle point,
    where the integrand is smoothest. The trapezoid rule errs only upwards there.
    """
    from scipy.optimize import brentq

    mean = float(shapes @ scales)
    if mean > 8 * math.sqrt(shapes @ scales**2):
        return 1.0

    def slope(s: float) -> float:
        return float(shapes @ (scales / (1 - s * scales))) - 1 / s

    edge = (1 - NEGLIGIBLE) / scales.max()
    saddle = edge if slope(edge) <= 0 else brentq(slope, 1e-300, edge, xtol=1e-300, rtol=1e-6)
    chernoff = math.exp(-shapes @ np.log1p(-saddle * scales))
    if chernoff < NEGLIGIBLE:
        return chernoff
    step = min(saddle, 1 / scales.max() - saddle) / 6
    total = chernoff / saddle / 2
    for start in range(1, MOST_POINTS, BLOCK):
        points = saddle + 1j * step * np.arange(start, start + BLOCK)
        terms = np.exp(-_log1p(-np.outer(points, scales)) @ shapes) / points
        total += float(terms.real.sum())
        if abs(terms[-1]) * (start + BLOCK) < 1e-6 * abs(total):
            break
    return min(1.0, max(0.0, total * step / math.pi))


def _log1p(z: Array) -> Array:
    """NumPy's loses the digits of small complex numbers, which billions of cases would magnify."""
    size = np.log1p(z.real * (2 + z.real) + z.imag**2) / 2
    return np.asarray(size + 1j * np.arctan2(z.imag, 1 + z.real))
