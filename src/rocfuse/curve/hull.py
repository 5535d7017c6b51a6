"""The upper convex hull of ROC points, and the reorderings that lift a curve towards it.

A reordering is a new order of `sweep.scores`. Reversing a stretch turns that part of the curve
half a circle about the middle of its chord, so what lay under the chord lies above it.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, groupby, pairwise

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.curve.sweep import SLACK, Sweep, tpr_at


def hull_of(sweep: Sweep) -> Sweep:
    return sweep.only(hull_points(sweep.fp, sweep.tp))


def hull_points(fp: Array, tp: Array) -> Array:
    """Which points are corners of the hull. They come sorted by `fp`, then by `tp`.

    A point on or under the chord between its neighbours is under the hull too, so whole-array
    passes can drop most points. The usual stack finishes once a pass stops paying.
    """
    if fp.dtype.kind != "f" and int(fp[-1]) * int(tp[-1]) >= 2**62:
        fp = fp.astype(object)  # Python's integers cannot overflow
        tp = tp.astype(object)
    slack = SLACK * fp[-1] * tp[-1] / 1000 if fp.dtype.kind == "f" else 0
    kept = np.flatnonzero(np.r_[True, (np.diff(fp) != 0) | (np.diff(tp) != 0)])
    while len(kept) > 64:
        run = np.diff(fp[kept])
        rise = np.diff(tp[kept])
        bends = np.r_[True, rise[:-1] * run[1:] > rise[1:] * run[:-1], True].astype(bool)
        kept = kept[bends]
        if bends.mean() > 0.9:
            break
    corners = kept[_by_stack(fp[kept].tolist(), tp[kept].tolist(), slack)]
    return np.asarray(corners)


def _by_stack(x: list[float], y: list[float], slack: float) -> list[int]:
    corners: list[int] = []
    for new in range(len(x)):
        while len(corners) > 1:
            first, last = corners[-2:]
            left = (y[last] - y[first]) * (x[new] - x[last])
            right = (y[new] - y[last]) * (x[last] - x[first])
            # The slack grows with the chord, so that short true corners survive it.
            if left - right > slack * (x[new] - x[first]) / x[-1]:
                break
            corners.pop()
        corners.append(new)
    return corners


Lead = tuple[tuple[int, ...], float, float]
"""The curves that lead together, and from where to where."""


def joint_hull(sweeps: Sequence[Sweep]) -> tuple[Sweep, list[tuple[int, int]]]:
    """Provost and Fawcett's ROCCH, with the curve and point behind each corner but the first."""
    alike = len({(sweep.fp[-1], sweep.tp[-1], sweep.counted) for sweep in sweeps}) == 1
    owners = []
    points = []
    for curve, sweep in enumerate(sweeps):
        corners = hull_points(sweep.fp, sweep.tp)
        owners += [(curve, point) for point in corners.tolist()]
        axes = (sweep.fp, sweep.tp) if alike else (sweep.fpr, sweep.tpr)
        points.append([axis[corners] for axis in axes])
    fp, tp = np.concatenate(points, axis=1)
    order = np.lexsort((tp, fp))
    kept = order[hull_points(fp[order], tp[order])]
    hull = Sweep(np.arange(len(kept) - 1, 0, -1), fp[kept], tp[kept])
    return hull, [owners[corner] for corner in kept[1:]]


def leaders_by_fpr(sweeps: Sequence[Sweep]) -> list[Lead]:
    """Whose own hull is highest at each false-alarm rate."""
    hulls = [hull_of(sweep) for sweep in sweeps]
    edges = np.unique(np.concatenate([hull.fpr for hull in hulls]))
    crossings = [
        _crossings(edges, tpr_at(a, edges) - tpr_at(b, edges)) for a, b in combinations(hulls, 2)
    ]
    edges = np.unique(np.concatenate([edges, *crossings]))
    middles = (edges[1:] + edges[:-1]) / 2
    return _leads(edges, np.array([tpr_at(hull, middles) for hull in hulls]))


def _crossings(x: Array, gap: Array) -> Array:
    at = np.flatnonzero(gap[:-1] * gap[1:] < -(SLACK**2))
    return np.asarray(x[at] + np.diff(x)[at] * gap[at] / (gap[at] - gap[at + 1]))


def leaders_by_slope(sweeps: Sequence[Sweep]) -> list[Lead]:
    """Who is cheapest at each slope of the iso-cost lines."""
    hull, _ = joint_hull(sweeps)
    with np.errstate(divide="ignore"):
        edges = np.unique(np.r_[0, np.diff(hull.tpr) / np.diff(hull.fpr), math.inf])
    slopes = np.where(np.isinf(edges[1:]), 2 * edges[:-1] + 1, (edges[1:] + edges[:-1]) / 2)
    gains = [(own.tpr - slopes[:, None] * own.fpr).max(axis=1) for own in map(hull_of, sweeps)]
    return _leads(edges, np.array(gains))


def _leads(edges: Array, heights: Array) -> list[Lead]:
    best = heights >= heights.max(axis=0) - SLACK
    leads = []
    start = 0
    for leaders, run in groupby(tuple(np.flatnonzero(column).tolist()) for column in best.T):
        stop = start + len(list(run))
        leads.append((leaders, float(edges[start]), float(edges[stop])))
        start = stop
    return leads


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
