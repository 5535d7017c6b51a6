"""Detectors taken as independent within each class (section 4.1), so that ratios multiply."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.counts.patterns import PatternCounts
from rocfuse.encoding.detector import Detector
from rocfuse.estimators.estimate import Estimate, Options
from rocfuse.estimators.ratios import exact_log
from rocfuse.scorers.scorer import EXACT_SCALE, Additive, Scorer


def estimate(counts: PatternCounts, options: Options) -> Estimate:
    totals = map(_smoothed, counts.encoding, counts.level_totals(counts.case_mass))
    tables = tuple(map(_log_ratios, totals))
    scorer = Scorer(EXACT_SCALE, terms=(Additive(tables),))
    return Estimate(scorer, "the detectors taken as independent within each class")


def _smoothed(detector: Detector, totals: Array) -> Array:
    """A score's bins hold few cases each, so neighbours share theirs; less so with more rows."""
    bins = len(detector.values)
    reach = min(bins - 1, int(2 * bins / np.sqrt(totals.sum(axis=1).min())))
    if detector.bins is None or reach < 1:
        return totals
    kernel = np.bartlett(2 * reach + 3)[1:-1]
    shared = [
        np.convolve(np.pad(side[:bins], reach, "symmetric"), kernel, "valid") for side in totals
    ]
    # Half a case in the whole window, rather than in each bin, keeps the tails in order.
    return np.hstack([(np.array(shared) + 0.5) / kernel.sum(), totals[:, bins:] + 0.5])


def _log_ratios(totals: Array) -> Array:
    if not totals.all():  # one empty cell must not outvote every other detector
        totals = totals + 0.5
    odds = Fraction(totals[0].sum()) / Fraction(totals[1].sum())
    return np.array([exact_log(odds * Fraction(p) / Fraction(n)) for n, p in totals.T.tolist()])
