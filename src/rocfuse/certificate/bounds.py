"""Exact binomial bounds, and how many cases they need."""

import bisect
import math
from dataclasses import dataclass
from typing import Protocol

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


def _bounds(hits: float, cases: float, confidence: float) -> tuple[float, float]:
    return float(lower(hits, cases, confidence)), float(upper(hits, cases, confidence))


def interval(hits: float, cases: float, confidence: float) -> tuple[float, float]:
    """The two-sided Clopper-Pearson interval."""
    return _bounds(hits, cases, (1 + confidence) / 2)


def allowed_errors(cases: int, rate: float, confidence: float) -> int:
    """The largest k with BinomCDF(k; cases, rate) <= 1 - confidence, or -1 if there is none."""
    from scipy.special import betaincc

    def cdf(k: int) -> float:
        return float(betaincc(k + 1, cases - k, rate))

    return bisect.bisect_right(range(cases), (1 - confidence) * (1 + 1e-12), key=cdf) - 1


def shared_confidences(cases: int, rate: float, confidence: float) -> tuple[float, float] | None:
    """For two tests whose risks add up to the whole: the first allows one error fewer than alone.

    None if that leaves either unable to pass.
    """
    from scipy.special import betaincc

    fewer = allowed_errors(cases, rate, confidence) - 1
    if fewer < 0:
        return None
    first = float(betaincc(fewer + 1, cases - fewer, rate)) * (1 + 1e-6)
    if 1 - first == 1 or allowed_errors(cases, rate, confidence + first) < 0:
        return None
    return 1 - first, confidence + first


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


def rate_to_aim_at(cases: int, rate: float, confidence: float) -> float:
    """A true rate at which these cases are more likely than not to certify `rate`."""
    allowed = allowed_errors(cases, rate, confidence)
    return rate / 2 if allowed < 0 else 0.9 * (allowed + 1) / (cases + 1)


class Rates(Protocol):
    """A rule's rates on some rows. The bounds are one-sided, each at the confidence."""

    @property
    def negatives(self) -> int: ...

    @property
    def positives(self) -> int: ...

    @property
    def cases(self) -> int: ...

    @property
    def fpr(self) -> float: ...

    @property
    def tpr(self) -> float: ...

    def fpr_bounds(self, confidence: float) -> tuple[float, float]: ...

    def tpr_bounds(self, confidence: float) -> tuple[float, float]: ...

    def alarm_rate_bounds(self, confidence: float) -> tuple[float, float]: ...


@dataclass(frozen=True, kw_only=True)
class Alarms:
    """The `Rates` of independent cases."""

    false: float = 0
    negatives: int = 0
    true: float = 0
    positives: int = 0
    alarmed: float = 0
    cases: int = 0
    """A fair sample of all cases, labelled or not."""

    @property
    def fpr(self) -> float:
        return self.false / (self.negatives or math.nan)

    @property
    def tpr(self) -> float:
        return self.true / (self.positives or math.nan)

    def fpr_bounds(self, confidence: float) -> tuple[float, float]:
        return _bounds(self.false, self.negatives, confidence)

    def tpr_bounds(self, confidence: float) -> tuple[float, float]:
        return _bounds(self.true, self.positives, confidence)

    def alarm_rate_bounds(self, confidence: float) -> tuple[float, float]:
        return _bounds(self.alarmed, self.cases, confidence)
