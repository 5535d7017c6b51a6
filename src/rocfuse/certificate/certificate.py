"""The guarantee that a rule carries."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rocfuse.certificate.bounds import lower, upper
from rocfuse.common.arrays import Array

ASSUMPTIONS = {
    "cases": "New cases are independent and drawn like the held-out ones.",
    "groups": (
        "New groups are independent and drawn like the held-out ones. Rates are averages over "
        "groups, measured on one case of each class from each group."
    ),
    "time": (
        "The future is like the latest rows, which were held out, and those rows are independent "
        "of each other."
    ),
}
VOID_IF = (
    "Void if you retried seeds or detectors until you liked the result, if only flagged cases "
    "were ever labelled, or if the negatives drift."
)


@dataclass(frozen=True)
class Certificate:
    """Bounds on a rule's true rates. Each holds at `confidence` on its own."""

    fpr_upper: float
    tpr_lower: float
    confidence: float
    negatives: int
    """The held-out negatives behind `fpr_upper`; with groups, one from each group."""
    positives: int
    assumes: str = ASSUMPTIONS["cases"]
    precision_lower: float | None = None
    """Only for a rule that aims at a precision."""


def observed_bounds(
    probability: Array, cases: Array, confidence: float, rng: np.random.Generator
) -> Certificate:
    """Bounds for a rule that these cases did not shape. A randomized rule's coins are tossed."""
    false, true = rng.binomial(cases, probability).sum(axis=1).tolist()
    negatives, positives = cases.sum(axis=1).tolist()
    return Certificate(
        float(upper(false, negatives, confidence)),
        float(lower(true, positives, confidence)),
        confidence,
        negatives,
        positives,
    )
