"""A regularised additive model: a curve or a table of points for each detector."""

from __future__ import annotations

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from rocfuse.common.arrays import Array, running_total
from rocfuse.counts.patterns import PatternCounts
from rocfuse.estimators.auto.features import additive_basis
from rocfuse.estimators.auto.samples import Sample
from rocfuse.scorers.scorer import Additive, Term

FREEDOMS = np.array([0.003, 0.02, 0.1, 0.3, 1, 3, 10])  # scikit-learn's C
MAX_BENT_DETECTORS = 200


class AdditiveMember:
    name = "an additive model"
    share = 0.5

    def __init__(self, counts: PatternCounts, freedoms: Array = FREEDOMS) -> None:
        self._freedoms = freedoms
        bends = len(counts.encoding) <= MAX_BENT_DETECTORS
        self._levels = counts.levels
        self._bases = [
            additive_basis(detector, cases.sum(axis=0), bends)
            for detector, cases in zip(counts.encoding, counts.level_totals(), strict=True)
        ]
        self._starts = running_total(np.array([basis.shape[1] for basis in self._bases]))

    def _design(self, patterns: Array) -> Array:
        large = len(patterns) * self._starts[-1] > 10**7
        design = np.empty((self._starts[-1], len(patterns)), np.float32 if large else float)
        for basis, levels, start in zip(self._bases, self._levels, self._starts, strict=False):
            design[start : start + basis.shape[1]] = basis.T[:, levels[patterns]]
        return np.ascontiguousarray(design.T)

    def fit(self, sample: Sample, seed: int) -> Array:
        """For each freedom, the coefficients and then the intercept."""
        design, path = self._design(sample.pattern), []
        model = LogisticRegression(max_iter=300, warm_start=True)
        for freedom in self._freedoms:
            model.set_params(C=freedom).fit(design, sample.label, sample.weight)
            path.append(np.r_[model.coef_[0], model.intercept_])
        return np.array(path)

    def log_odds(self, model: Array, patterns: Array) -> Array:
        return np.asarray(model[:, :-1] @ self._design(patterns).T + model[:, -1:])

    def choose(self, losses: Array) -> Array:
        """An average over the freedoms that fit about as well; a few rows cannot pick just one."""
        return np.asarray(softmax(-losses - np.log(self._freedoms) ** 2 / 4))

    def term(self, model: Array, settings: Array, scale: float) -> tuple[Term, float]:
        coefficients = settings @ model * scale
        parts = np.split(coefficients[:-1], self._starts[1:-1])
        tables = (basis @ part for basis, part in zip(self._bases, parts, strict=True))
        return Additive(tuple(np.rint(t).astype(np.int64) for t in tables)), coefficients[-1]
