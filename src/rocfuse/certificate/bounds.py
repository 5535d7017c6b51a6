"""Exact binomial bounds, and how many cases they need."""

from __future__ import annotations

import bisect
import math

import numpy as np

from rocfuse.common.arrays import Array


def upper(hits: Array | float, cases: float, confidence: float) -> Array:
    """The one-sided Clopper-Pearson bound above a rate."""
    from scipy.special import betaincinv

    hits = np.asarray(hits, float)
    return np.where(hits < cases, betaincinv(hits + 1, cases - hits, confidence), 1.0)


def lower(hits: Array | float, cases: float, confidence: float) -> Array:
    from scipy.special import betaincinv

    hits = np.asarray(hits, float)
    return np.where(hits > 0, betaincinv(hits, cases - hits + 1, 1 - confidence), 0.0)


def interval(hits: float, cases: float, confidence: float) -> tuple[float, float]:
    """The two-sided Clopper-Pearson interval."""
    each = (1 + confidence) / 2
    return float(lower(hits, cases, each)), float(upper(hits, cases, each))


def allowed_errors(cases: int, rate: float, confidence: float) -> int:
    """The largest k with BinomCDF(k; cases, rate) <= 1 - confidence, or -1 if there is none."""
    from scipy.special import betaincc

    def cdf(k: int) -> float:
        return float(betaincc(k + 1, cases - k, rate))

    return bisect.bisect_right(range(cases), (1 - confidence) * (1 + 1e-12), key=cdf) - 1


def cases_needed(rate: float, confidence: float) -> int:
    """The fewest cases for which `allowed_errors` is not -1. `rate` is above zero."""
    if rate >= 1:
        return 1
    return max(1, math.ceil(math.log1p(-confidence) / math.log1p(-rate) * (1 - 1e-13)))


def least_rate(cases: int, confidence: float) -> float:
    """The smallest rate that these cases can certify, rounded up to two digits."""
    rate = -math.expm1(math.log1p(-confidence) / cases)
    places = 1 - math.floor(math.log10(rate))
    return float(math.ceil(rate * 10**places) / 10**places)
