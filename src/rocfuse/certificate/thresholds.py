"""Thresholds on a frozen ranking, and the three ways to certify one on unseen cases."""

from dataclasses import dataclass, replace

import numpy as np

from rocfuse.certificate.bounds import Alarms, allowed_errors
from rocfuse.certificate.certificate import Certificate, certificate_for
from rocfuse.common.arrays import Array
from rocfuse.curve.sweep import SLACK, Sweep


@dataclass(frozen=True)
class Cut:
    """Alarm on scores more suspicious than `score`, and on `score` with probability `gamma`."""

    score: np.generic | None
    """None never alarms."""
    gamma: float
    fpr: float
    tpr: float
    certificate: Certificate | None = None
    alarm_rate: float | None = None
    """If it was counted on a fair sample of all cases."""

    def with_rates(self, rates: tuple[float, float] | None) -> "Cut":
        return self if rates is None else replace(self, fpr=rates[0], tpr=rates[1])


def cut_after(sweep: Sweep, point: int, gamma: float = 0.0) -> Cut:
    """Alarm strictly above the first score that `point` leaves out, and on it with `gamma`."""
    if point == len(sweep.scores):
        return cut_through(sweep, point)

    def mixed(rates: Array) -> float:
        return float(rates[point] + gamma * (rates[point + 1] - rates[point]))

    return Cut(sweep.scores[point], gamma, fpr=mixed(sweep.fpr), tpr=mixed(sweep.tpr))


def cut_through(sweep: Sweep, point: int) -> Cut:
    """Alarm down to the last score that `point` takes in."""
    fpr = float(sweep.fpr[point])
    tpr = float(sweep.tpr[point])
    if point == 0:
        return Cut(None, 0.0, fpr=fpr, tpr=tpr)
    return Cut(sweep.scores[point - 1], 1.0, fpr=fpr, tpr=tpr)


def way_to(rates: Array, point: int, target: float) -> float:
    """How far along the segment after `point` the target lies."""
    if point + 1 == len(rates) or target <= rates[point] * (1 + SLACK):
        return 0.0
    share = float((target - rates[point]) / (rates[point + 1] - rates[point]))
    return 1.0 if share > 1 - SLACK else share


def certified_budget(
    held: Sweep, max_fpr: float, confidence: float, coin: np.random.Generator | None
) -> Cut:
    """The order-statistic rule of Tong, Feng and Li (2018). There must be enough negatives.

    Think of ties as broken at random. The rate above the (k+1)th highest negative is then
    Beta(k + 1, n - k), which gives both the choice of k and the bound. Alarming on no tie can
    only lower that rate; with a `coin`, gamma is drawn from where the tie-break would have fallen.
    """
    allowed = allowed_errors(held.negatives, max_fpr, confidence)
    point = int(np.searchsorted(held.fp, allowed, "right")) - 1
    gamma = 0.0
    caught = held.tp[point]
    if coin is not None:
        above = held.fp[point]
        tied = held.fp[point + 1] - above
        gamma = float(coin.beta(allowed + 1 - above, tied - allowed + above))
        caught += coin.binomial(held.tp[point + 1] - caught, gamma)
    alarms = Alarms(false=allowed, negatives=held.negatives, true=caught, positives=held.positives)
    bounds = certificate_for(alarms, confidence)
    bounds = replace(bounds, fpr_upper=min(bounds.fpr_upper, max_fpr))
    return replace(cut_after(held, point, gamma), certificate=bounds)


def certified_detection(
    held: Sweep, min_tpr: float, confidence: float, coin: np.random.Generator | None
) -> Cut:
    """The same rule from the other end: a budget of misses, set on the positives alone."""
    mirror = certified_budget(held.mirrored(), 1 - min_tpr, confidence, coin)
    assert mirror.certificate is not None
    bounds = Certificate(
        fpr_upper=1 - mirror.certificate.tpr_lower,
        tpr_lower=max(1 - mirror.certificate.fpr_upper, min_tpr),
        confidence=confidence,
        negatives=held.negatives,
        positives=held.positives,
    )
    return Cut(
        mirror.score, 1 - mirror.gamma, fpr=1 - mirror.tpr, tpr=1 - mirror.fpr, certificate=bounds
    )


def certified_as_chosen(held: Sweep, score: np.generic | None, confidence: float) -> Cut:
    """Bounds for a threshold that was fixed without the held-out rows."""
    point = 0 if score is None else int(np.count_nonzero(held.scores >= score))
    alarms = Alarms(
        false=held.fp[point],
        negatives=held.negatives,
        true=held.tp[point],
        positives=held.positives,
    )
    bounds = certificate_for(alarms, confidence)
    return replace(cut_through(held, point), score=score, certificate=bounds)
