"""Detectors taken as independent within each class (section 4.1), so that ratios multiply."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.counts.patterns import PatternCounts
from rocfuse.estimators.estimate import Estimate
from rocfuse.estimators.ratios import exact_log
from rocfuse.scorers.scorer import EXACT_SCALE, Additive, Scorer


def estimate(counts: PatternCounts, seed: int) -> Estimate:
    tables = tuple(map(_log_ratios, counts.level_totals(counts.case_mass)))
    scorer = Scorer(EXACT_SCALE, terms=(Additive(tables),))
    return Estimate(scorer, "the detectors taken as independent within each class")


def _log_ratios(totals: Array) -> Array:
    if not totals.all():  # one empty cell must not outvote every other detector
        totals = totals + 0.5
    odds = Fraction(totals[0].sum()) / Fraction(totals[1].sum())
    return np.array([exact_log(odds * Fraction(p) / Fraction(n)) for n, p in totals.T.tolist()])
