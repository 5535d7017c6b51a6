"""Where to put the threshold on a frozen ranking, with or without a guarantee."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from rocfuse.certificate.aims import Aim
from rocfuse.certificate.bounds import allowed_errors, lower, upper
from rocfuse.certificate.certificate import Certificate
from rocfuse.common.arrays import Array
from rocfuse.common.errors import RocfuseError, option
from rocfuse.common.wording import percent
from rocfuse.curve import points
from rocfuse.curve.hull import hull_of
from rocfuse.curve.sweep import SLACK, Sweep

PRECISION_CANDIDATES = 5


@dataclass(frozen=True)
class Cut:
    """Alarm on scores more suspicious than `score`, and on `score` with probability `gamma`."""

    score: np.generic | None
    """None never alarms."""
    gamma: float
    fpr: float
    tpr: float
    certificate: Certificate | None = None


def cut_after(sweep: Sweep, point: int, gamma: float = 0.0) -> Cut:
    """Alarm strictly above the first score that `point` leaves out, and on it with `gamma`."""
    if point == len(sweep.scores):
        return cut_through(sweep, point)
    fpr, tpr = (r[point] + gamma * (r[point + 1] - r[point]) for r in (sweep.fpr, sweep.tpr))
    return Cut(sweep.scores[point], gamma, float(fpr), float(tpr))


def cut_through(sweep: Sweep, point: int) -> Cut:
    """Alarm down to the last score that `point` takes in."""
    score = sweep.scores[point - 1] if point else None
    return Cut(score, float(point > 0), float(sweep.fpr[point]), float(sweep.tpr[point]))


def measured_cut(sweep: Sweep, aim: Aim, randomize: bool) -> Cut:
    """Meet the aim on these very rows. For a budget, this is Lemma 2 of the paper."""
    if aim.max_fpr is not None:
        point = sweep.last_within(aim.max_fpr)
        return cut_after(sweep, point, way_to(sweep.fpr, point, aim.max_fpr) * randomize)
    if aim.min_tpr is not None and randomize and (point := sweep.first_reaching(aim.min_tpr)):
        return cut_after(sweep, point - 1, way_to(sweep.tpr, point - 1, aim.min_tpr))
    return cut_through(sweep, int(best_points(sweep, aim)[0]))


def best_points(sweep: Sweep, aim: Aim) -> Array:
    """All points that meet the aim equally well, the preferred one first."""
    if aim.max_fpr is not None:
        return points.within_budget(sweep, aim.max_fpr)
    if aim.min_tpr is not None:
        return points.reaching_detection(sweep, aim.min_tpr)
    assert aim.prevalence is not None
    if aim.min_precision is None:
        return points.cheapest(sweep, *aim.cost_weights(aim.prevalence))
    best = points.reaching_precision(sweep, aim.min_precision, aim.prevalence)
    if not len(best):
        most = points.precision(sweep.fpr, sweep.tpr, aim.prevalence).max()
        raise RocfuseError(
            f"No threshold reaches {percent(aim.min_precision)} precision on these rows; the best "
            f"is {percent(most, 'down')}. Lower {option('min_precision')}."
        )
    return best


def merit(sweep: Sweep, aim: Aim) -> tuple[float, float]:
    """How well a curve can meet the aim, for choosing between curves; more is better."""
    try:
        point = best_points(sweep, aim)[0]
    except RocfuseError:
        return -math.inf, 0
    fpr, tpr = float(sweep.fpr[point]), float(sweep.tpr[point])
    if aim.miss_cost is not None and aim.prevalence is not None:
        per_fpr, per_miss = aim.cost_weights(aim.prevalence)
        return per_miss * tpr - per_fpr * fpr, -fpr
    return (tpr, -fpr) if aim.min_tpr is None else (-fpr, tpr)


def way_to(rates: Array, point: int, target: float) -> float:
    """How far along the segment after `point` the target lies."""
    if point + 1 == len(rates) or target <= rates[point] * (1 + SLACK):
        return 0.0
    share = float((target - rates[point]) / (rates[point + 1] - rates[point]))
    return 1.0 if share > 1 - SLACK else share


def certified_budget(
    held: Sweep, max_fpr: float, confidence: float, randomize: bool, rng: np.random.Generator
) -> Cut:
    """The order-statistic rule of Tong, Feng and Li (2018). There must be enough negatives.

    Think of ties as broken at random. The rate above the (k+1)th highest negative is then
    Beta(k + 1, n - k), which gives both the choice of k and the bound. Alarming on no tie can
    only lower that rate; the Beta draw for gamma is where the tie-break would have fallen.
    """
    allowed = allowed_errors(held.negatives, max_fpr, confidence)
    point = int(np.searchsorted(held.fp, allowed, "right")) - 1
    above, tied = held.fp[point], held.fp[point + 1] - held.fp[point]
    gamma = float(rng.beta(allowed + 1 - above, tied - allowed + above)) if randomize else 0.0
    caught = held.tp[point] + rng.binomial(held.tp[point + 1] - held.tp[point], gamma)
    certificate = Certificate(
        min(float(upper(allowed, held.negatives, confidence)), max_fpr),
        float(lower(caught, held.positives, confidence)),
        confidence,
        held.negatives,
        held.positives,
    )
    return replace(cut_after(held, point, gamma), certificate=certificate)


def certified_detection(
    held: Sweep, min_tpr: float, confidence: float, randomize: bool, rng: np.random.Generator
) -> Cut:
    """The same rule from the other end: a budget of misses, set on the positives alone."""
    mirror = certified_budget(held.mirrored(), 1 - min_tpr, confidence, randomize, rng)
    assert mirror.certificate is not None
    certificate = Certificate(
        1 - mirror.certificate.tpr_lower,
        max(1 - mirror.certificate.fpr_upper, min_tpr),
        confidence,
        held.negatives,
        held.positives,
    )
    return Cut(mirror.score, 1 - mirror.gamma, 1 - mirror.tpr, 1 - mirror.fpr, certificate)


def certified_as_chosen(held: Sweep, score: np.generic | None, confidence: float) -> Cut:
    """Bounds for a threshold that was fixed without the held-out rows."""
    point = 0 if score is None else int(np.count_nonzero(held.scores >= score))
    certificate = Certificate(
        float(upper(held.fp[point], held.negatives, confidence)),
        float(lower(held.tp[point], held.positives, confidence)),
        confidence,
        held.negatives,
        held.positives,
    )
    return replace(cut_through(held, point), score=score, certificate=certificate)


def certified_precision(held: Sweep, fitting: Sweep, aim: Aim, confidence: float) -> Cut:
    """Test a few thresholds, fixed on the fitting side, from the strictest; stop at a failure.

    Both classes decide where the tests stop, so the rate bounds must hold at every candidate at
    once. The risk is therefore shared between the candidates and the two rates.
    """
    assert aim.min_precision is not None and aim.prevalence is not None
    each = 1 - (1 - confidence) / (2 * PRECISION_CANDIDATES)
    chosen, least = None, 0.0
    for score in _precision_candidates(held, fitting, aim, each):
        cut = certified_as_chosen(held, score, each)
        assert cut.certificate is not None
        bounds = np.array(cut.certificate.fpr_upper), np.array(cut.certificate.tpr_lower)
        least = float(points.precision(*bounds, aim.prevalence))
        if least < aim.min_precision:
            break
        certificate = replace(cut.certificate, confidence=confidence, precision_lower=least)
        chosen = replace(cut, certificate=certificate)
    if chosen is None:
        raise RocfuseError(
            f"Cannot certify {percent(aim.min_precision)} precision at {percent(confidence)} "
            f"confidence: the held-out rows show only {percent(least, 'down')}. Label more cases, "
            f"lower {option('min_precision')}, or pass {option('confidence', None)} for a rule "
            "without a guarantee."
        )
    return chosen


def _precision_candidates(held: Sweep, fitting: Sweep, aim: Aim, confidence: float) -> Array:
    """From the threshold most likely to pass to the last one that is precise enough."""
    assert aim.min_precision is not None and aim.prevalence is not None
    hull = hull_of(fitting)
    expected = points.precision(
        upper(hull.fpr * held.negatives, held.negatives, confidence),
        lower(hull.tpr * held.positives, held.positives, confidence),
        aim.prevalence,
    )
    safest = 1 + int(expected[1:].argmax())
    passing = max(safest, int(np.flatnonzero(expected >= aim.min_precision).max(initial=0)))
    start, likely = hull.tpr[safest], hull.tpr[passing]
    further = hull.tpr[min(passing + 1, len(hull.scores))]
    rates = np.r_[np.linspace(start, likely, PRECISION_CANDIDATES - 1), (likely + further) / 2]
    reached = sorted({max(fitting.first_reaching(rate), 1) for rate in rates})
    return fitting.scores[[point - 1 for point in reached]]
