"""Known probabilities in place of counts: the paper's own setting, where nothing is estimated."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import reduce

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.errors import RocfuseError, check_share
from rocfuse.common.wording import quoted
from rocfuse.counts.patterns import PatternCounts
from rocfuse.encoding.detector import Detector
from rocfuse.encoding.encoding import Encoding
from rocfuse.estimators.estimate import Estimate
from rocfuse.estimators.ratios import exact_log, ratio_scores
from rocfuse.scorers.scorer import EXACT_SCALE, Additive, Lookup, Scorer

MAX_RATES = 20


def of_distribution(
    h1: Mapping[str, float], h0: Mapping[str, float]
) -> tuple[PatternCounts, Estimate]:
    for name, side in (("h1", h1), ("h0", h0)):
        total = math.fsum(check_share(f"{name}[{key!r}]", p) for key, p in side.items())
        if abs(total - 1) > 1e-6:
            raise RocfuseError(
                f"The probabilities in {name} add up to {total:g}. They must make 1."
            )
    patterns = list({**h1, **h0})
    for key in patterns:
        if not isinstance(key, str) or not key or key.strip("01") or len(key) != len(patterns[0]):
            raise RocfuseError(
                f"{quoted(key)} is not a pattern. Write one 0 or 1 for each detector, with the "
                "same number of digits in every key: '10' is Y1=1, Y2=0."
            )
    levels = np.array([list(map(int, key)) for key in patterns], np.uint8).T
    mass = np.array([[side.get(key, 0) for key in patterns] for side in (h0, h1)], float)
    counts = _as_counts(levels, mass)
    return counts, _listed(counts)


def of_rates(tpr: Sequence[float], fpr: Sequence[float]) -> tuple[PatternCounts, Estimate]:
    if np.ndim(tpr) != 1 or np.ndim(fpr) != 1:
        raise RocfuseError("Give tpr= and fpr= as lists, with a rate for each detector.")
    if len(tpr) != len(fpr) or not len(tpr):
        raise RocfuseError(
            f"Got {len(tpr)} detection rates and {len(fpr)} false-alarm rates. "
            "Give one of each for every detector."
        )
    if len(tpr) > MAX_RATES:
        raise RocfuseError(
            f"from_rates lists all 2^n patterns, so its limit is {MAX_RATES} detectors, and it got "
            f"{len(tpr)}. For more, pass labelled rows to combine(estimator='independent')."
        )
    fpr = [check_share("fpr", rate) for rate in fpr]
    tpr = [check_share("tpr", rate) for rate in tpr]
    verdicts = [np.c_[1 - rates, rates] for rates in np.array([fpr, tpr])]
    mass = np.array([reduce(np.multiply.outer, chances).ravel() for chances in verdicts])
    counts = _as_counts(_verdicts(len(tpr)).every_pattern(), mass)
    if not mass.all():  # infinite ratios do not add
        return counts, _listed(counts)
    exact = [[Fraction(str(rate)) for rate in side] for side in (fpr, tpr)]
    tables = tuple(
        np.array([exact_log((1 - t) / (1 - f)), exact_log(t / f)])
        for f, t in zip(*exact, strict=True)
    )
    scorer = Scorer(EXACT_SCALE, terms=(Additive(tables),))
    return counts, Estimate(scorer, "known rates of independent detectors")


def _verdicts(detectors: int) -> Encoding:
    return Encoding(Detector(f"Y{n + 1}", np.array([0.0, 1.0])) for n in range(detectors))


def _as_counts(levels: Array, mass: Array) -> PatternCounts:
    encoding = _verdicts(len(levels))
    possible = mass.any(axis=0)
    keys = encoding.layout.pack(levels)[possible]
    no_cases = np.zeros((2, len(keys)), np.int64)
    return PatternCounts(encoding, keys, cases=no_cases, weights=mass[:, possible]).merged()


def _listed(counts: PatternCounts) -> Estimate:
    scores = ratio_scores(counts.mass[0], counts.mass[1], tuple(counts.mass.sum(axis=1)))
    return Estimate(Scorer(EXACT_SCALE, lookup=Lookup(counts.keys, scores)), "known probabilities")
