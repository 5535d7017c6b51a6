"""The paper's estimate (section 5): each pattern's own counts, and nothing else."""

from __future__ import annotations

from rocfuse.counts.patterns import PatternCounts
from rocfuse.estimators.estimate import Estimate, Options
from rocfuse.estimators.ratios import ratio_scores
from rocfuse.scorers.scorer import EXACT_SCALE, Lookup, Scorer


def estimate(counts: PatternCounts, options: Options) -> Estimate:
    if counts.tags:
        counts = counts.merged()
    mass = counts.rate_mass
    scores = ratio_scores(mass[0], mass[1], tuple(mass.sum(axis=1)))
    scorer = Scorer(EXACT_SCALE, lookup=Lookup(counts.keys, scores))
    return Estimate(scorer, "each pattern's own counts; an unseen pattern has a ratio of 1")
