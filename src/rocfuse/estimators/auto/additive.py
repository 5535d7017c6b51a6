"""A regularised additive model: a curve or a table of points for each detector."""

import numpy as np
from scipy.special import ndtri, softmax
from sklearn.linear_model import LogisticRegression

from rocfuse.common.arrays import Array, running_total
from rocfuse.counts.patterns import PatternCounts
from rocfuse.encoding.detector import Detector
from rocfuse.estimators.auto.features import indicators, on_numbers, ranks
from rocfuse.estimators.auto.samples import Sample
from rocfuse.scorers.scorer import Additive, Term

FREEDOMS = np.array([0.003, 0.02, 0.1, 0.3, 1, 3, 10])  # the inverses of the penalties
MAX_BENT_DETECTORS = 200
KNOTS = (0.1, 0.3, 0.5, 0.7, 0.9)
GRADES = 8  # up to this many numbers, each also gets an indicator of its own


class AdditiveMember:
    name = "an additive model"
    share = 0.5

    def __init__(self, counts: PatternCounts, freedoms: Array = FREEDOMS) -> None:
        self._freedoms = freedoms
        bends = len(counts.encoding) <= MAX_BENT_DETECTORS
        self._levels = counts.levels
        self._bases = [
            additive_basis(detector, cases.sum(axis=0), bends=bends)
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
        design = self._design(sample.pattern)
        model = LogisticRegression(solver="lbfgs", max_iter=300, warm_start=True)
        path = []
        for freedom in self._freedoms:
            # scikit-learn 1.10 replaces C by its inverse.
            penalty = {"alpha": 1 / freedom} if "alpha" in model.get_params() else {"C": freedom}
            model.set_params(**penalty).fit(design, sample.label, sample.weight)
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


def additive_basis(detector: Detector, cases: Array, *, bends: bool) -> Array:
    """Shaped (levels, features). Bends are small beside the trend, so regularising straightens."""
    numbers = len(detector.values)
    columns = indicators(detector, cases, most=200)
    if numbers == 2:
        columns.append(on_numbers(detector, np.array([-0.5, 0.5]), 0))
    elif numbers > 2:
        rank = ranks(cases[:numbers])
        columns.append(on_numbers(detector, ndtri(rank) / 2, 0))
        if numbers <= GRADES and bends:
            columns += [on_numbers(detector, row / 2, 0) for row in np.eye(numbers)]
        elif bends:
            ramps = (np.clip((rank - knot) / 0.2, -0.5, 0.5) * 0.6 for knot in KNOTS)
            columns += [on_numbers(detector, ramp, 0) for ramp in ramps]
    if not columns:
        return np.zeros((detector.size, 0))
    basis = np.array(columns).T
    share = cases / cases.sum()
    basis = basis - share @ basis
    # Halfway to standardising: a rule that seldom fires may weigh more, but not without limit.
    spread = np.sqrt(share @ basis**2 + 5 / cases.sum())
    return np.asarray(basis / np.sqrt(2 * spread))
