"""The upper convex hull of ROC points."""

from __future__ import annotations

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.curve.sweep import SLACK, Sweep


def hull_of(sweep: Sweep) -> Sweep:
    return sweep.only(hull_points(sweep.fp, sweep.tp))


def hull_points(fp: Array, tp: Array) -> Array:
    """Which points are corners of the hull. They come sorted by `fp`, then by `tp`.

    A point on or under the chord between its neighbours is under the hull too, so whole-array
    passes can drop most points. The usual stack finishes once a pass stops paying.
    """
    if fp.dtype.kind != "f" and int(fp[-1]) * int(tp[-1]) >= 2**62:
        fp, tp = fp.astype(object), tp.astype(object)  # Python's integers cannot overflow
    slack = SLACK * fp[-1] * tp[-1] / 1000 if fp.dtype.kind == "f" else 0
    kept = np.flatnonzero(np.r_[True, (np.diff(fp) != 0) | (np.diff(tp) != 0)])
    while len(kept) > 64:
        run, rise = np.diff(fp[kept]), np.diff(tp[kept])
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
