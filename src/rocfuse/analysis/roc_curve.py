"""A curve with its origin, and the curves that derive from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rocfuse.analysis.origins import JointHull, Made, Origin, RawScore
from rocfuse.certificate.aim import Aim
from rocfuse.certificate.thresholds import Cut
from rocfuse.common.arrays import Array, sum_by
from rocfuse.common.errors import RocfuseError, warn
from rocfuse.common.wording import quoted
from rocfuse.curve import areas, reorder
from rocfuse.curve.hull import hull_of, joint_hull
from rocfuse.curve.sorting import turned
from rocfuse.curve.sweep import Sweep
from rocfuse.ingest.raw_outputs import ScoredRows
from rocfuse.rule.record import Record


@dataclass(frozen=True, eq=False)
class Roc:
    sweep: Sweep
    origin: Origin
    rows: str
    """"new" if they had no part in shaping the curve, or else "fitting" or "known"."""
    prevalence: float

    @property
    def name(self) -> str:
        return self.origin.name

    @cached_property
    def auc(self) -> float:
        return areas.area(self.sweep)

    @cached_property
    def thresholds(self) -> np.ma.MaskedArray:
        values = self.origin.thresholds(self.sweep.scores)
        mask = np.zeros(len(values) + 1, bool)
        mask[0] = True
        return np.ma.MaskedArray(np.concatenate([values[:1], values]), mask)

    def for_inference(self) -> Sweep:
        if self.rows == "fitting":
            warn("This curve was shaped by its own rows, so its intervals and tests flatter it.")
        return self.sweep

    def record(self, made: Made, aim: Aim | None, cut: Cut) -> Record:
        rows = "held-out" if cut.certificate else "fitting"
        return Record(
            decision=made.decision,
            text=made.text,
            aim=aim,
            fpr=cut.fpr,
            tpr=cut.tpr,
            measured_on="known" if self.rows == "known" else rows,
            certificate=cut.certificate,
            labelling=self.origin.labelling,
            profile=made.profile,
            method=self.origin.method,
        )

    def hull(self, others: Sequence[Roc]) -> Roc:
        if not others:
            return self._derived(hull_of(self.sweep), self.origin)
        curves = [self, *others]
        sweep, owners = joint_hull([curve.sweep for curve in curves])
        corners = []
        for owner, point in owners:
            origin = curves[owner].origin
            score = curves[owner].sweep.scores[point - 1]
            corners.append(
                origin.corner(score) if isinstance(origin, JointHull) else (origin, score)
            )
        return self._derived(sweep, JointHull(corners))

    def reversed(self, selective: bool) -> Roc:
        score = self.raw_score()
        if selective:
            order = reorder.reversing_under_diagonal(score.raw)
            return self._reordered(order, "selective reversal")
        raw = turned(score.raw)
        return self._derived(raw, replace(score, raw=raw, lower=not score.lower))

    def repaired(self, validation: ScoredRows) -> Roc:
        own = self.raw_score()
        (scores,) = validation.scores.values()
        place = np.minimum(own.places(scores), len(own.numbers) - 1)
        masses = (sum_by(place, side, len(own.raw.scores)) for side in validation.masses())
        return self._reordered(reorder.repairing(own.raw, *masses), "Flach and Wu's repair")

    def mirrored(self, threshold: float) -> tuple[Roc, int]:
        """A curve through the mirrored point, and that point."""
        score = self.raw_score()
        reached = score.numbers <= threshold if score.lower else score.numbers >= threshold
        found = reorder.mirroring(score.raw, int(np.count_nonzero(reached)))
        if found is None:
            raise RocfuseError(
                f"The point at {quoted(threshold)} is a corner of the hull, so there is nothing to "
                "mirror. Choose a threshold inside a concavity."
            )
        order, point = found
        return self._reordered(order, "a mirrored point"), point

    def raw_score(self) -> RawScore:
        if not isinstance(self.origin, RawScore) or self.origin.raw is not self.sweep:
            raise RocfuseError(
                "Only a plain curve from roc() can be reversed or repaired. Start there."
            )
        return self.origin

    def _reordered(self, order: Array, how: str) -> Roc:
        score = self.raw_score()
        origin = replace(score, order=order, method=f"one score, after {how}")
        return self._derived(reorder.reordered(score.raw, order), origin)

    def _derived(self, sweep: Sweep, origin: Origin) -> Roc:
        rows = "known" if self.rows == "known" else "fitting"
        return Roc(sweep, origin, rows, self.prevalence)
