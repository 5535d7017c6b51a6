"""The fitting cases as a cascade learns from them: scored by the full ranking, out of fold."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from rocfuse.common.arrays import Array, seeded, sum_by
from rocfuse.counts.patterns import PatternCounts
from rocfuse.encoding.keys import distinct
from rocfuse.estimators.auto.samples import Sample
from rocfuse.estimators.cascade.imitation import Lessons
from rocfuse.fitting.fitted import Fit
from rocfuse.rule.carrying_on import seldom_missing

MOST_ENTRIES = 12_000
COMMON = 5  # cases of a pattern, which then has one score in all folds, as it has in the rule
MODEL_WORTH = 10  # cases: how strongly an entry's score holds against its own labels
FAR = 15  # nats


def lessons_of(full: Fit, teacher: Fit, prevalence: float) -> Lessons:
    """`teacher` is `full`, but may have moved some patterns to fit a budget."""
    counts = _steadied(full)
    scale = full.ranking.scorer.scale
    mass = counts.mass / counts.mass.sum(axis=1, keepdims=True)
    slope = 1.0
    if not full.sides.known:
        mass, slope = _expected(counts, np.clip(counts.tags["score"] / scale, -FAR, FAR))
    if teacher is not full:
        counts = _steadied(teacher)
    if len(counts) > MOST_ENTRIES:
        kept = Sample.of(mass.sum(axis=0, keepdims=True)).thinned(
            MOST_ENTRIES, seeded(full.sides.seed, "lessons")
        )
        mass = mass[:, kept.pattern] * kept.weight / mass[:, kept.pattern].sum(axis=0)
        counts = counts.entries(kept.pattern)
    shares = mass / mass.sum(axis=1, keepdims=True)
    return Lessons(
        counts=counts,
        scale=scale,
        nat=scale / slope,
        shares=shares,
        traffic=np.array([1 - prevalence, prevalence]) @ shares,
        fallible=seldom_missing(counts.encoding, full.fitting.level_totals()),
    )


def _steadied(fit: Fit) -> PatternCounts:
    """An entry for each common pattern, and for each other one in each fold."""
    counts = fit.every_folded
    keys, pattern = distinct(counts.keys)
    common = (sum_by(pattern, counts.cases.sum(axis=0), len(keys)) >= COMMON)[pattern]
    scores = counts.tags["score"].astype(np.int64)
    scores[common] = fit.ranking.score_entries(counts.entries(np.flatnonzero(common)))
    _, first, entry = np.unique(
        np.c_[pattern, scores], axis=0, return_index=True, return_inverse=True
    )

    def summed(both: Array) -> Array:
        return np.array([sum_by(entry.ravel(), side, len(first)) for side in both])

    return replace(
        counts,
        keys=counts.keys[first],
        cases=summed(counts.cases),
        weights=None if counts.weights is None else summed(counts.weights),
        tags={"score": scores[first]},
    )


def _expected(counts: PatternCounts, log_ratios: Array) -> tuple[Array, float]:
    """Each entry's classes, mostly as its score foretells them; and how far to trust scores."""
    mass = counts.case_mass
    odds = np.log(counts.totals[1] / counts.totals[0])

    def loss(line: Array) -> float:
        log_odds = line[0] * log_ratios + line[1]
        return float(mass[0] @ np.logaddexp(0, log_odds) + mass[1] @ np.logaddexp(0, -log_odds))

    slope, intercept = minimize(loss, [1, odds], bounds=[(0.05, 2), (None, None)]).x
    chance = expit(slope * log_ratios + intercept)
    cases = counts.cases.sum(axis=0)
    size = mass.sum(axis=0)
    share = (cases * mass[1] / size + MODEL_WORTH * chance) / (cases + MODEL_WORTH)
    expected = np.array([size * (1 - share), size * share])
    return expected / expected.sum(axis=1, keepdims=True), float(slope)
