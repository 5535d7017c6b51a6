"""A threshold swept from the most suspicious score to the least."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rocfuse.common.arrays import Array, run_starts, running_total, sum_by

SLACK = 1e-12  # relative; lets 0.1 + 0.2 fit a budget of 0.3


@dataclass(frozen=True, eq=False)
class Sweep:
    """Point 0 never alarms; point i alarms on `scores[:i]`."""

    scores: Array
    """The distinct scores, most suspicious first."""
    fp: Array
    """Negatives alarmed on at each point: integers if they are cases, floats if weights."""
    tp: Array

    @classmethod
    def of_masses(
        cls, scores: Array, negatives: Array, positives: Array, *, lower: bool = False
    ) -> Sweep:
        ordered = np.sort(scores)
        values = ordered[run_starts(ordered)]
        if len(values) < 4096:
            place = np.searchsorted(values, scores)
        else:
            place = np.unique(scores, return_inverse=True)[1]
        order = slice(None, None, 1 if lower else -1)
        negatives = sum_by(place, negatives, len(values))[order]
        positives = sum_by(place, positives, len(values))[order]
        used = (negatives > 0) | (positives > 0)
        fp = running_total(negatives[used])
        tp = running_total(positives[used])
        return cls(values[order][used], fp, tp)

    @property
    def counted(self) -> bool:
        """Whether the masses are cases, which every bound and interval needs."""
        return bool(self.fp.dtype.kind != "f")

    @property
    def negatives(self) -> int:
        return int(self.fp[-1])

    @property
    def positives(self) -> int:
        return int(self.tp[-1])

    @cached_property
    def fpr(self) -> Array:
        return _shares(self.fp)

    @cached_property
    def tpr(self) -> Array:
        return _shares(self.tp)

    def last_within(self, max_fpr: float) -> int:
        return int(np.searchsorted(self.fpr, max_fpr * (1 + SLACK), "right")) - 1

    def first_reaching(self, min_tpr: float) -> int:
        return int(np.searchsorted(self.tpr, min_tpr * (1 - SLACK)))

    def mirrored(self) -> Sweep:
        """From the other end with the classes swapped, so that misses play the false alarms."""
        return Sweep(self.scores[::-1], self.tp[-1] - self.tp[::-1], self.fp[-1] - self.fp[::-1])

    def in_order(self, order: Array) -> Sweep:
        """Alarms on `scores[order]`, first to last."""
        fp = running_total(np.diff(self.fp)[order])
        tp = running_total(np.diff(self.tp)[order])
        return Sweep(self.scores[order], fp, tp)

    def only(self, points: Array) -> Sweep:
        """Keep these points, which start with the first and end with the last."""
        return Sweep(self.scores[points[1:] - 1], self.fp[points], self.tp[points])


def _shares(running: Array) -> Array:
    shares: Array = running / (running[-1] or np.nan)
    shares.flags.writeable = False
    return shares
