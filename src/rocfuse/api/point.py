"""An operating point of a curve."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rocfuse.certificate.aims import Aim
from rocfuse.certificate.bounds import interval
from rocfuse.certificate.thresholds import Cut
from rocfuse.common.errors import check_share, warn
from rocfuse.common.wording import counted, percent
from rocfuse.curve.delong import check_cases
from rocfuse.fitting.origins import JointHull, RawScore

if TYPE_CHECKING:
    from rocfuse.api.curve import Curve
    from rocfuse.api.rule import Rule

FEW_CASES = 10


class Point:
    """A threshold with its rates, or a random mix of two. Its rates are those of its curve."""

    def __init__(
        self,
        curve: Curve,
        shares: dict[int, float],
        aim: Aim | None = None,
        tied: Sequence[int] = (),
    ) -> None:
        """`shares` says how often each of one or two points is used, the stricter first."""
        self._curve, self._shares, self._aim, self._tied = curve, shares, aim, tied
        self.fpr = float(sum(share * curve.fpr[point] for point, share in shares.items()))
        self.tpr = float(sum(share * curve.tpr[point] for point, share in shares.items()))

    @property
    def threshold(self) -> Any:
        """Alarm from this score on; None for never. For a mix, see `mix`."""
        point, curve = max(self._shares), self._curve
        found = curve._origin.thresholds(curve._sweep.scores[point - 1 : point]).tolist()
        return found[0] if point else None

    @property
    def name(self) -> str:
        """The score that `threshold` applies to, which varies along the hull of several."""
        point, origin = max(self._shares), self._curve._origin
        if isinstance(origin, JointHull) and point:
            return origin.corner(self._curve._sweep.scores[point - 1])[0].name
        return origin.name

    @cached_property
    def ties(self) -> list[Point]:
        """All equally good points, this one first."""
        others = self._tied[1:]
        return [self, *(Point(self._curve, {int(point): 1.0}, self._aim) for point in others)]

    @property
    def mix(self) -> list[tuple[Point, float]]:
        """The plain thresholds that realise this point, and how often each is used."""
        return [(Point(self._curve, {point: 1.0}), share) for point, share in self._shares.items()]

    @property
    def cost(self) -> float | None:
        """The expected cost of a case, if the point was chosen by costs."""
        weights = self._cost_weights()
        return weights and weights[0] * self.fpr + weights[1] * (1 - self.tpr)

    @property
    def slope(self) -> float | None:
        """The slope of the iso-cost line through the point, if it was chosen by costs."""
        weights = self._cost_weights()
        return weights and (weights[0] / weights[1] if weights[1] else math.inf)

    def _cost_weights(self) -> tuple[float, float] | None:
        aim = self._aim
        by_cost = aim is not None and aim.miss_cost is not None
        return aim.cost_weights(aim.prevalence) if aim and by_cost and aim.prevalence else None

    def fpr_interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """The exact (Clopper-Pearson) interval. It takes no account of how the point was chosen."""
        return self._interval(self.fpr, self._curve._sweep.negatives, "negative", confidence)

    def tpr_interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """The exact (Clopper-Pearson) interval. It takes no account of how the point was chosen."""
        return self._interval(self.tpr, self._curve._sweep.positives, "positive", confidence)

    def _interval(
        self, rate: float, cases: int, kind: str, confidence: float
    ) -> tuple[float, float]:
        check_cases(self._curve._sweep, "An exact interval")
        hits = round(rate * cases, 6)
        if min(hits, cases - hits) < FEW_CASES:
            warn(
                f"This point rests on few cases: it alarms on {hits:,.10g} of "
                f"{counted(cases, kind)}. Expect it to move on new rows."
            )
        return interval(hits, cases, check_share("confidence", confidence, ends=False))

    def rule(self) -> Rule:
        """The rule at this point, without a guarantee. `Rule.certify` adds one from other rows."""
        scores, later = self._curve._sweep.scores, np.cumsum(list(self._shares.values())[::-1])
        chances = zip(self._shares, [1.0, *later[-2::-1].tolist()], strict=True)
        made = self._curve._origin.make([(scores[p - 1], chance) for p, chance in chances if p])
        return self._curve._rule(made, self._aim, Cut(None, 0, self.fpr, self.tpr))

    def __repr__(self) -> str:
        origin = self._curve._origin
        if isinstance(origin, RawScore) and origin.order is not None:
            return f"<Point: fpr {percent(self.fpr)}, tpr {percent(self.tpr)}; {self.rule().text}>"
        parts = [
            ("never alarm" if point.threshold is None else f"{point.name} at {point.threshold}")
            + (f" with probability {share:.4g}" if share < 1 else "")
            for point, share in self.mix
        ]
        return f"<Point: fpr {percent(self.fpr)}, tpr {percent(self.tpr)}; {', '.join(parts)}>"
