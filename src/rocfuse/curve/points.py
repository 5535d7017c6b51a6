"""The best points of a curve for an aim. Each function gives all that tie, quietest first."""

from __future__ import annotations

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.curve.sweep import SLACK, Sweep


def within_budget(sweep: Sweep, max_fpr: float) -> Array:
    """The points with the most detection within the budget."""
    last = sweep.last_within(max_fpr)
    return np.arange(np.searchsorted(sweep.tp, sweep.tp[last]), last + 1)


def reaching_detection(sweep: Sweep, min_tpr: float) -> Array:
    """The points with the fewest false alarms that detect enough; most detection first."""
    first = sweep.first_reaching(min_tpr)
    return np.arange(np.searchsorted(sweep.fp, sweep.fp[first], "right") - 1, first - 1, -1)


def precision(fpr: Array, tpr: Array, prevalence: float) -> Array:
    """The share of alarms that are true; zero where nothing alarms."""
    alarms = prevalence * tpr + (1 - prevalence) * fpr
    return np.asarray(prevalence * tpr / np.where(alarms > 0, alarms, 1))


def reaching_precision(sweep: Sweep, min_precision: float, prevalence: float) -> Array:
    """The points with the most detection among those that are precise enough. May be empty."""
    enough = precision(sweep.fpr, sweep.tpr, prevalence) >= min_precision * (1 - SLACK)
    return np.flatnonzero(enough & (sweep.tp == sweep.tp[enough].max(initial=0)))


def cheapest(sweep: Sweep, per_fpr: float, per_miss: float) -> Array:
    """The points where per_fpr * fpr + per_miss * (1 - tpr) is least."""
    cost = per_fpr * sweep.fpr + per_miss * (1 - sweep.tpr)
    return np.flatnonzero(cost <= cost.min() * (1 + SLACK) + per_miss * np.finfo(float).eps)
