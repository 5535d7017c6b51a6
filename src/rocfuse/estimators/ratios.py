"""Likelihood ratios as integer scores that keep every tie and every order."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.scorers.scorer import EXACT_SCALE

NEAR_INFINITE = 1000 * EXACT_SCALE  # past the logarithm of any float
SAME_RATIO = 1e-13  # relative; weights and probabilities carry rounding errors, counts do not


def ratio_scores(negatives: Array, positives: Array, totals: tuple[float, float]) -> Array:
    """Scores of (positives / their total) / (negatives / their total); x/0 is near-infinite."""
    scores = np.select([positives > 0, negatives > 0], [NEAR_INFINITE, -NEAR_INFINITE], 0)
    both = np.flatnonzero((positives > 0) & (negatives > 0))
    # The totals ride along as the pattern with a ratio of one, which must score exactly zero.
    below = np.r_[negatives[both], totals[0]]
    above = np.r_[positives[both], totals[1]]
    rank = _ranks(below, above)
    logs = np.zeros(rank.max() + 1)
    logs[rank] = np.log(above) - np.log(below)
    rounded = np.rint((logs - logs[rank[-1]]) * EXACT_SCALE).astype(np.int64)
    steps = np.arange(len(rounded))
    apart = np.maximum.accumulate(rounded - steps) + steps  # rounding must not tie two ranks
    scores[both] = (apart - apart[rank[-1]])[rank[:-1]]
    return scores


def _ranks(below: Array, above: Array) -> Array:
    """Dense ranks of above / below."""
    whole = below.dtype.kind != "f"
    if whole and int(below.max()) * int(above.max()) >= 2**52:
        pairs, place = np.unique(np.c_[above, below], axis=0, return_inverse=True)
        exact = np.array([Fraction(*pair) for pair in pairs.tolist()])
        return np.asarray(np.unique(exact, return_inverse=True)[1][place.ravel()])
    # Division rounds correctly, so small counts give equal floats just when ratios are equal.
    ratios, place = np.unique(above / below, return_inverse=True)
    fresh = ratios[1:] > ratios[:-1] * (1 if whole else 1 + SAME_RATIO)
    return np.asarray(np.r_[0, np.cumsum(fresh)][place])


def exact_log(ratio: Fraction) -> int:
    """A fixed-point logarithm for which 2 * 3 ties with 6: small primes are rounded one by one."""
    return _integer_log(ratio.numerator) - _integer_log(ratio.denominator)


def _integer_log(number: int) -> int:
    total = 0
    for factor in range(2, 100):
        while number % factor == 0:
            total += round(math.log(factor) * EXACT_SCALE)
            number //= factor
    return total + round(math.log(number) * EXACT_SCALE)
