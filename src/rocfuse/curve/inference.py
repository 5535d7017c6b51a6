"""Intervals and tests: DeLong's, in O(n log n), and the stratified bootstrap."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rocfuse.common.arrays import Array, running_total
from rocfuse.common.errors import (
    RocfuseError,
    advice_on_weights,
    check_choice,
    check_share,
    check_whole,
    warn,
)
from rocfuse.common.jobs import tracked
from rocfuse.curve.sweep import Sweep, area, corners_only


@dataclass(frozen=True)
class AucComparison:
    """DeLong's test of whether two scores have the same area under their ROC curves.

    Attributes:
        auc_a: The first score's area.
        auc_b: The second score's area.
        variance: The variance of their difference.
        z: `auc_a` minus `auc_b`, in standard errors.
        p: The p-value, for the alternative that was asked for.
    """

    auc_a: float
    auc_b: float
    variance: float
    z: float
    p: float


def check_cases(sweep: Sweep, what: str, least: int = 1) -> None:
    if not sweep.counted:
        raise RocfuseError(
            f"{what} needs counted cases, and this curve rests on weights or probabilities. "
            f"{advice_on_weights()}"
        )
    if min(sweep.negatives, sweep.positives) < least:
        raise RocfuseError(
            f"{what} needs at least {least} rows of each class; positives: {sweep.positives:,}, "
            f"negatives: {sweep.negatives:,}. Label more rows."
        )


def placements(sweep: Sweep) -> tuple[Array, Array]:
    """For each score: the share of positives above a negative there, and of negatives below."""
    tp = sweep.tp.astype(float)
    fp = sweep.fp.astype(float)
    return (tp[1:] + tp[:-1]) / (2 * tp[-1]), 1 - (fp[1:] + fp[:-1]) / (2 * fp[-1])


def auc_variance(sweep: Sweep) -> float:
    check_cases(sweep, "DeLong's variance", 2)
    cases = np.diff(sweep.fp), np.diff(sweep.tp)
    return sum(map(_variance_of_mean, placements(sweep), cases))


def _variance_of_mean(values: Array, cases: Array) -> float:
    if np.ptp(values[cases > 0]) < 1e-15:
        return 0.0
    total = float(cases.sum())
    return float(cases @ (values - cases @ values / total) ** 2) / (total - 1) / total


def auc_interval(sweep: Sweep, confidence: float) -> tuple[float, float]:
    from scipy.special import ndtri

    middle = area(sweep)
    reach = float(ndtri((1 + confidence) / 2)) * math.sqrt(auc_variance(sweep))
    if not reach:
        warn(
            "The interval is degenerate: DeLong's variance is zero, as it is whenever the classes "
            "are perfectly apart or all scores tie. It understates the doubt; label more rows."
        )
    return max(0.0, middle - reach), min(1.0, middle + reach)


def paired(
    positive: Array, cases: Array, curves: list[tuple[Sweep, Array]], alternative: str
) -> AucComparison:
    """`curves` holds each score's sweep, with every row's place in its `scores`."""
    (a, place_a), (b, place_b) = curves
    check_cases(a, "DeLong's test", 2)
    spread = 0.0
    for in_a, in_b, rows in zip(placements(a), placements(b), (~positive, positive), strict=True):
        spread += _variance_of_mean(in_a[place_a[rows]] - in_b[place_b[rows]], cases[rows])
    return _test(area(a), area(b), spread, math.inf, alternative)


def unpaired(a: Sweep, b: Sweep, alternative: str) -> AucComparison:
    """For curves from different cases, with Welch's degrees of freedom as in pROC."""
    parts = [(auc_variance(sweep), sweep.negatives + sweep.positives) for sweep in (a, b)]
    spread = sum(part for part, _ in parts)
    freedom = spread**2 / sum(part**2 / (n - 1) for part, n in parts) if spread else math.inf
    return _test(area(a), area(b), spread, freedom, alternative)


def _test(a: float, b: float, spread: float, freedom: float, alternative: str) -> AucComparison:
    from scipy.special import ndtr, stdtr

    check_choice("alternative", alternative, ("two-sided", "greater", "less"))
    if spread:
        z = (a - b) / math.sqrt(spread)
    else:
        warn(
            "The variance of the difference is zero, so the test cannot weigh it. Label more rows."
        )
        z = math.copysign(math.inf, a - b) if a != b else 0.0
    tail = {"two-sided": -abs(z), "greater": -z, "less": z}[alternative]
    p = float(ndtr(tail) if math.isinf(freedom) else stdtr(freedom, tail))
    if alternative == "two-sided":
        p *= 2
    return AucComparison(auc_a=a, auc_b=b, variance=spread, z=z, p=p)


def percentiles(
    sweep: Sweep,
    measure: Callable[[Sweep], Array | float],
    confidence: float,
    resamples: int,
    seed: int,
) -> Array:
    """A measure's lower and upper percentile. Each class is resampled on its own, as counts."""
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
