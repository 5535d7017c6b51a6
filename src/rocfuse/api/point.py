"""An operating point of a curve."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from rocfuse.analysis.operating import OperatingPoint
from rocfuse.analysis.origins import JointHull, RawScore
from rocfuse.api.rule import Rule
from rocfuse.certificate.bounds import interval
from rocfuse.common.errors import check_share, warn
from rocfuse.common.wording import counted, percent
from rocfuse.curve.delong import check_cases

FEW_CASES = 10


class Point:
    """A threshold with its rates, or a random mix of two. Made by `Curve.at` and its like.

    Attributes:
        fpr: The false-alarm rate, on the curve's rows.
        tpr: The detection rate, on the same rows.
    """

    def __init__(self, point: OperatingPoint) -> None:
        self._point = point
        self._curve = point.curve
        self.fpr = point.fpr
        self.tpr = point.tpr

    @property
    def threshold(self) -> Any:
        """Alarm from this score on; None for never. For a mix, see `mix`."""
        at = max(self._point.shares)
        if not at:
            return None
        return self._curve.origin.thresholds(self._curve.sweep.scores[at - 1 : at]).tolist()[0]

    @property
    def name(self) -> str:
        """The score that `threshold` applies to, which varies along the hull of several."""
        at = max(self._point.shares)
        origin = self._curve.origin
        if isinstance(origin, JointHull) and at:
            return origin.corner(self._curve.sweep.scores[at - 1])[0].name
        return origin.name

    @cached_property
    def ties(self) -> list[Point]:
        """All equally good points, this one first."""
        aim = self._point.aim
        others = [OperatingPoint(self._curve, {at: 1.0}, aim) for at in self._point.tied[1:]]
        return [self, *map(Point, others)]

    @property
    def mix(self) -> list[tuple[Point, float]]:
        """The plain thresholds that realise this point, and how often each is used."""
        shares = self._point.shares.items()
        return [(Point(OperatingPoint(self._curve, {at: 1.0})), share) for at, share in shares]

    @property
    def cost(self) -> float | None:
        """The expected cost of a case, if the point was chosen by costs."""
        costs = self._point.costs
        return None if costs is None else costs.cost(self.fpr, self.tpr)

    @property
    def slope(self) -> float | None:
        """The slope of the iso-cost line through the point, if it was chosen by costs."""
        costs = self._point.costs
        return None if costs is None else costs.slope

    def fpr_interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """The Clopper-Pearson interval at `confidence`. It ignores how the point was chosen."""
        return self._interval(self.fpr, self._curve.sweep.negatives, "negative", confidence)

    def tpr_interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """The Clopper-Pearson interval at `confidence`. It ignores how the point was chosen."""
        return self._interval(self.tpr, self._curve.sweep.positives, "positive", confidence)

    def _interval(
        self, rate: float, cases: int, kind: str, confidence: float
    ) -> tuple[float, float]:
        check_cases(self._curve.sweep, "An exact interval")
        hits = round(rate * cases, 6)
        if min(hits, cases - hits) < FEW_CASES:
            warn(
                f"This point rests on few cases: it alarms on {hits:,.10g} of "
                f"{counted(cases, kind)}. Expect it to move on new rows."
            )
        return interval(hits, cases, check_share("confidence", confidence, ends=False))

    def rule(self) -> Rule:
        """The rule at this point, without a guarantee. `Rule.certify` adds one from other rows."""
        return Rule(self._point.record())

    def __repr__(self) -> str:
        rates = f"fpr {percent(self.fpr)}, tpr {percent(self.tpr)}"
        origin = self._curve.origin
        if isinstance(origin, RawScore) and origin.order is not None:
            return f"<Point: {rates}; {self.rule().text}>"
        parts = []
        for each, share in self.mix:
            part = "never alarm" if each.threshold is None else f"{each.name} at {each.threshold}"
            parts.append(f"{part} with probability {share:.4g}" if share < 1 else part)
        return f"<Point: {rates}; {', '.join(parts)}>"


def operating_point_of(point: Point) -> OperatingPoint:
    return point._point  # noqa: SLF001
