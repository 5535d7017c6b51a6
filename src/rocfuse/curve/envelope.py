"""Several curves together: their joint hull, and where each one leads."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import combinations, groupby

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.curve.bootstrap import tpr_at
from rocfuse.curve.hull import hull_of, hull_points
from rocfuse.curve.sweep import SLACK, Sweep

Lead = tuple[tuple[int, ...], float, float]
"""The curves that lead together, and from where to where."""


def joint_hull(sweeps: Sequence[Sweep]) -> tuple[Sweep, list[tuple[int, int]]]:
    """Provost and Fawcett's ROCCH, with the curve and point behind each corner but the first."""
    alike = len({(sweep.fp[-1], sweep.tp[-1], sweep.counted) for sweep in sweeps}) == 1
    owners, x, y = [], [], []
    for curve, sweep in enumerate(sweeps):
        corners = hull_points(sweep.fp, sweep.tp)
        owners += [(curve, point) for point in corners.tolist()]
        x += [(sweep.fp if alike else sweep.fpr)[corners]]
        y += [(sweep.tp if alike else sweep.tpr)[corners]]
    fp, tp = np.concatenate(x), np.concatenate(y)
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
    hull, hulls = joint_hull(sweeps)[0], [hull_of(sweep) for sweep in sweeps]
    with np.errstate(divide="ignore"):
        edges = np.unique(np.r_[0, np.diff(hull.tpr) / np.diff(hull.fpr), math.inf])
    slopes = np.where(np.isinf(edges[1:]), 2 * edges[:-1] + 1, (edges[1:] + edges[:-1]) / 2)
    gains = [(own.tpr - slopes[:, None] * own.fpr).max(axis=1) for own in hulls]
    return _leads(edges, np.array(gains))


def _leads(edges: Array, heights: Array) -> list[Lead]:
    best = heights >= heights.max(axis=0) - SLACK
    leads, start = [], 0
    for leaders, run in groupby(tuple(np.flatnonzero(column).tolist()) for column in best.T):
        stop = start + len(list(run))
        leads.append((leaders, float(edges[start]), float(edges[stop])))
        start = stop
    return leads
