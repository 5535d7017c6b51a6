"""Out-of-fold scores, and how they stand in for those of the ranking that saw every row."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from rocfuse.common.arrays import Array, seeded, sum_by
from rocfuse.common.errors import RocfuseError, option
from rocfuse.common.jobs import tracked
from rocfuse.counts.patterns import PatternCounts, stacked
from rocfuse.counts.split import folds, independent_totals, whole_folds
from rocfuse.curve.sweep import Sweep
from rocfuse.encoding.keys import distinct

FOLDS = 4
LEAST_CASES = 5  # of each class
TIE_CASES = 3
TIE_SHARE = 0.1

Learner: TypeAlias = Callable[[PatternCounts, PatternCounts], Array]
"""Learns from the first cases, and scores the entries of the second."""


def check_foldable(counts: PatternCounts) -> None:
    grouped = "group" in counts.tags
    negatives, positives = independent_totals(counts)
    if min(negatives, positives) < LEAST_CASES:
        raise RocfuseError(
            f"Cross-validation needs at least {LEAST_CASES} {'groups' if grouped else 'rows'} of "
            f"each class, and there are {negatives:,} negative and {positives:,} positive. Label "
            f"more, or pass {option('holdout', 0)} and {option('confidence', None)}."
        )
    if "time" in counts.tags and not whole_folds(counts, FOLDS, seeded(0, "folds")):
        raise RocfuseError(
            f"The rows cannot be cut into {FOLDS} spans of time that each leave both classes to "
            f"learn from. Drop {option('time')}, or use {option('holdout', 'auto')}."
        )


def cross_scored(counts: PatternCounts, learn: Learner, seed: int) -> PatternCounts:
    """Every case, with the score of a model that saw neither it nor its group."""
    parts = []
    for cases in tracked(folds(counts, FOLDS, seeded(seed, "folds")), "Cross-validating", FOLDS):
        held = counts.part(cases)
        parts.append(held.with_scores(learn(counts.part(counts.cases - cases), held)))
    return stacked(parts)


def aligned(scores: Array, own: Sweep, final: Sweep) -> Array:
    """Scores on a scale of their own, as the final ones that alarm on as many fitting rows."""

    def alarm_rates(sweep: Sweep) -> Array:
        return np.asarray((sweep.fpr + sweep.tpr) / 2)

    rates = alarm_rates(own)
    above = np.searchsorted(-own.scores, -scores, "left")
    reached = np.searchsorted(-own.scores, -scores, "right")
    middle = (rates[above] + rates[reached]) / 2
    return np.asarray(final.scores[np.searchsorted(alarm_rates(final)[1:-1], middle)])


def with_ties_whole(folded: PatternCounts, final: Array) -> PatternCounts:
    """The common patterns at their `final` scores, which is how the rule will treat them.

    The folds' models give one pattern slightly different scores. That splits a tie which the rule
    cannot split. A pattern matters if it is a fair part of the errors made on reaching it, and it
    is then too common for one row to have moved it.
    """
    keys, pattern = distinct(folded.keys)
    score = np.zeros(len(keys), np.int64)
    score[pattern] = final
    common = np.zeros(len(keys), bool)
    for cases, order in zip(folded.cases, (np.argsort(-score), np.argsort(score)), strict=True):
        own = sum_by(pattern, cases, len(keys))[order]
        common[order] |= own >= np.maximum(TIE_CASES, TIE_SHARE * np.cumsum(own))
    return folded.with_scores(np.where(common[pattern], final, folded.tags["score"]))


def cautious_sweep(folded: PatternCounts, final: Array) -> Sweep:
    """Each case at the worse of its two scores: none counts as right that the rule gets wrong."""
    scores = folded.tags["score"]
    negatives, positives = folded.rate_mass
    none = np.zeros_like(negatives)
    return Sweep.of_masses(
        np.r_[np.maximum(scores, final), np.minimum(scores, final)],
        np.r_[negatives, none],
        np.r_[none, positives],
    )
