"""Better curves from the same score, by reordering stretches of it.

Each function gives a new order of `sweep.scores`. Reversing a stretch turns that part of the
curve half a circle about the middle of its chord, so what lay under the chord lies above it.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.curve.hull import hull_points
from rocfuse.curve.sweep import SLACK, Sweep


def reordered(sweep: Sweep, order: Array) -> Sweep:
    """Its scores are ranks, highest first, since the old values are no longer in order."""
    return replace(sweep.in_order(order), scores=np.arange(len(order), 0, -1))


def reversing_under_diagonal(sweep: Sweep) -> Array:
    safe = np.flatnonzero(sweep.tpr >= sweep.fpr - SLACK)
    return _reversing(sweep, [(a, b) for a, b in pairwise(safe.tolist()) if b - a > 1])


def repairing(sweep: Sweep, negatives: Array, positives: Array) -> Array:
    """Flach and Wu's repair: reverse each concavity in which other rows are out of order too.

    `negatives` and `positives` hold the other rows' mass at each of the sweep's scores.
    """
    stretches = []
    for first, stop in pairwise(hull_points(sweep.fp, sweep.tp).tolist()):
        inside = slice(first, stop)
        own = np.diff(sweep.fp[first : stop + 1]), np.diff(sweep.tp[first : stop + 1])
        if _out_of_order(*own) and _out_of_order(negatives[inside], positives[inside]):
            stretches.append((first, stop))
    return _reversing(sweep, stretches)


def _out_of_order(negatives: Array, positives: Array) -> bool:
    """Whether more pairs put the negative first than put the positive first."""
    wrong = positives @ np.cumsum(negatives, dtype=float)
    right = negatives @ np.cumsum(positives, dtype=float)
    return bool(wrong > right * (1 + SLACK))


def _reversing(sweep: Sweep, stretches: list[tuple[int, int]]) -> Array:
    order = np.arange(len(sweep.scores))
    for first, stop in stretches:
        order[first:stop] = order[first:stop][::-1]
    return order


def mirroring(sweep: Sweep, point: int) -> tuple[Array, int] | None:
    """The order, and its point, that turn C under the hull edge AB into A + B - C.

    None if C is a corner of the hull. The new rule alarms where A does, or where B does and C
    does not.
    """
    corners = hull_points(sweep.fp, sweep.tp)
    if point in corners:
        return None
    first, stop = corners[np.searchsorted(corners, point) - 1 :][:2].tolist()
    order = np.r_[:first, point:stop, first:point, stop : len(sweep.scores)]
    return order, first + stop - point
