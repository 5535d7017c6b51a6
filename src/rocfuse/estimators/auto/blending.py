"""How much each model counts."""

from __future__ import annotations

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from rocfuse.common.arrays import Array
from rocfuse.estimators.auto.samples import Sample

EVENNESS = 8.0  # with few cases, the weights stay near the models' usual shares
NEGLIGIBLE = 0.04


def blend_weights(log_odds: Array, test: Sample, shares: Array) -> tuple[Array, float]:
    """Weights, none negative, and an intercept, from log odds shaped (models, examples)."""
    weights, intercept = _fit(log_odds, test, shares)
    kept = weights >= NEGLIGIBLE * weights.sum()
    if not kept.all():
        weights[kept], intercept = _fit(log_odds[kept], test, shares[kept] / shares[kept].sum())
    return weights * kept, intercept


def _fit(log_odds: Array, test: Sample, shares: Array) -> tuple[Array, float]:
    total = test.weight.sum()

    def objective(values: Array) -> tuple[float, Array]:
        blended = values[:-1] @ log_odds + values[-1]
        uneven = values[:-1] - shares * values[:-1].sum()
        error = test.weight * (expit(blended) - test.label)
        slope = np.r_[log_odds @ error + 2 * EVENNESS * (uneven - shares @ uneven), error.sum()]
        return (test.loss(blended) + EVENNESS * uneven @ uneven) / total, slope / total

    # The floor keeps some order among the patterns when the folds are too small to show any.
    bounds = [(0.02 * share, 5.0) for share in shares] + [(-50.0, 50.0)]
    start = np.r_[shares, 0]
    found = minimize(objective, start, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-10).x
    return found[:-1], float(found[-1])
