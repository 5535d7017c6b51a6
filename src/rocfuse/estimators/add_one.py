"""Add-one smoothing: every possible pattern gets one more case of each class."""

from __future__ import annotations

import math

from rocfuse.counts.patterns import PatternCounts
from rocfuse.estimators.estimate import Estimate, Options
from rocfuse.estimators.ratios import ratio_scores
from rocfuse.scorers.scorer import EXACT_SCALE, Lookup, Scorer


def estimate(counts: PatternCounts, options: Options) -> Estimate:
    counts = counts.merged()
    smoothed = counts.case_mass + 1
    # An unseen pattern has one case of each class. The totals shift every score alike.
    scores = ratio_scores(smoothed[0], smoothed[1], (1, 1))
    negatives, positives = (total + counts.encoding.space for total in counts.totals)
    shift = round((math.log(negatives) - math.log(positives)) * EXACT_SCALE)
    scorer = Scorer(EXACT_SCALE, shift, lookup=Lookup(counts.keys, scores + shift))
    return Estimate(scorer, "each pattern's counts plus one")
