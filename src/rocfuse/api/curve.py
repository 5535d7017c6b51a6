"""The ROC curve of a score or a combination."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from rocfuse.api.origins import RankedRows
from rocfuse.common.arrays import Array
from rocfuse.curve.areas import area
from rocfuse.curve.hull import hull_points
from rocfuse.curve.sweep import Sweep


class Curve:
    """One point for each distinct score, from (0, 0) to (1, 1)."""

    def __init__(self, sweep: Sweep, origin: RankedRows) -> None:
        self._sweep, self._origin = sweep, origin

    @property
    def fpr(self) -> Array:
        return self._sweep.fpr

    @property
    def tpr(self) -> Array:
        return self._sweep.tpr

    @cached_property
    def thresholds(self) -> np.ma.MaskedArray:
        values = self._origin.thresholds(self._sweep.scores)
        return np.ma.array(np.r_[values[:1], values], mask=np.arange(len(values) + 1) == 0)

    @cached_property
    def auc(self) -> float:
        return area(self._sweep)

    def hull(self) -> Curve:
        return Curve(self._sweep.only(hull_points(self._sweep.fp, self._sweep.tp)), self._origin)
