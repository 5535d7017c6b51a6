"""What the user asks of a rule."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass, replace

from rocfuse.common.errors import RocfuseError, check_share, option
from rocfuse.common.wording import percent


@dataclass(frozen=True)
class Aim:
    """Exactly one of: a budget, a detection rate, a precision, or a pair of costs."""

    max_fpr: float | None = None
    min_tpr: float | None = None
    min_precision: float | None = None
    false_alarm_cost: float | None = None
    miss_cost: float | None = None
    prevalence: float | None = None

    def __post_init__(self) -> None:
        rates = [self.max_fpr, self.min_tpr, self.min_precision]
        has_costs = self.false_alarm_cost is not None or self.miss_cost is not None
        if sum(rate is not None for rate in rates) + has_costs != 1:
            raise RocfuseError(
                f"Give exactly one aim: {option('max_fpr', 0.01)}, {option('min_tpr', 0.9)}, "
                f"{option('min_precision', 0.8)}, or {option('false_alarm_cost')} with "
                f"{option('miss_cost')}."
            )
        for name in ("max_fpr", "min_tpr", "min_precision", "prevalence"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, check_share(name, value, ends=name != "prevalence"))
        if self.max_fpr and self.max_fpr < 1e-15:
            raise RocfuseError(
                f"{option('max_fpr', self.max_fpr)} is too small to mean anything but 0."
            )
        if has_costs:
            for name in ("false_alarm_cost", "miss_cost"):
                object.__setattr__(self, name, _checked_cost(name, getattr(self, name)))
            if not self.false_alarm_cost and not self.miss_cost:
                raise RocfuseError("Both costs are 0, so every rule is as good. Raise one of them.")

    def at(self, prevalence: float) -> Aim:
        """With the rows' own prevalence, if the aim needs one and was given none."""
        needs = self.max_fpr is None and self.min_tpr is None and self.prevalence is None
        if needs and math.isnan(prevalence):
            raise RocfuseError(
                "Known probabilities do not say how common positives are. Pass prevalence=."
            )
        return replace(self, prevalence=prevalence) if needs else self

    def check_randomize(self, randomize: bool) -> None:
        if randomize and self.max_fpr is None and self.min_tpr is None:
            raise RocfuseError(
                f"{option('randomize', True)} goes with {option('max_fpr')} or "
                f"{option('min_tpr')} only. Leave it out for this aim."
            )

    def cost_weights(self, prevalence: float) -> tuple[float, float]:
        """What a unit of fpr costs, and a unit of 1 - tpr: Langdon's formula."""
        assert self.false_alarm_cost is not None and self.miss_cost is not None
        return (1 - prevalence) * self.false_alarm_cost, prevalence * self.miss_cost

    def __str__(self) -> str:
        if self.max_fpr is not None:
            return f"the most detection within {percent(self.max_fpr)} false alarms"
        if self.min_tpr is not None:
            return f"the fewest false alarms with {percent(self.min_tpr)} detection"
        among = f" when {percent(self.prevalence or 0)} of cases are positive"
        if self.min_precision is not None:
            return f"the most detection with {percent(self.min_precision)} precision{among}"
        return (
            f"the least cost, at {self.false_alarm_cost:g} a false alarm and "
            f"{self.miss_cost:g} a miss,{among}"
        )


def _checked_cost(name: str, cost: object) -> float:
    if not isinstance(cost, numbers.Real) or not 0 <= float(cost) < math.inf:
        raise RocfuseError(
            f"{option(name, cost)} is not a cost. Give both {option('false_alarm_cost')} and "
            f"{option('miss_cost')} as finite numbers, 0 or more."
        )
    return float(cost)
