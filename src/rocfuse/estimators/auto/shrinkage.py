"""A pattern's own counts, weighed against what the models expect of it."""

from __future__ import annotations

import math

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.estimators.auto.samples import Sample

STRENGTHS = (math.inf, 1000, 300, 100, 30, 10, 3, 1, 0.3, 0.1)
LEAST_CASES = 2  # a pattern seen once is in the models already, and would only swell the rule


def shrunk(prior: Array, seen: Array, strength: float) -> Array:
    """Log odds under a Beta prior whose own log odds have a variance of about 1 / strength."""
    if math.isinf(strength):
        return prior
    odds = np.exp(np.clip(prior, -30, 30))
    posterior = np.log(seen[1] + strength * (1 + odds)) - np.log(
        seen[0] + strength * (1 + 1 / odds)
    )
    return np.where(seen.sum(axis=0) >= LEAST_CASES, posterior, prior)


def best_strength(prior: Array, seen: Array, test: Sample) -> float:
    """The strongest prior that is within half a nat of the best on unseen cases."""
    losses = np.array([test.loss(shrunk(prior, seen, strength)) for strength in STRENGTHS])
    return STRENGTHS[int((losses <= losses.min() + 0.5).argmax())]
