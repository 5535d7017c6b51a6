"""A rule's alarms as a review team meets them."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass, replace

from rocfuse.certificate.thresholds import Cut
from rocfuse.common.documents import Document, strict
from rocfuse.common.errors import RocfuseError, option
from rocfuse.common.wording import percent


@dataclass(frozen=True, kw_only=True)
class Workload:
    alarm_rate: float
    precision: float
    """NaN without labels."""
    daily_volume: float | None = None

    @classmethod
    def of(cls, cut: Cut, prevalence: float) -> Workload:
        """A share of alarms that was counted on all rows is surer than one from the two rates."""
        false = (1 - prevalence) * cut.fpr
        rate = false + prevalence * cut.tpr if cut.alarm_rate is None else cut.alarm_rate
        precision = 1 - false / rate if rate else math.nan
        return cls(alarm_rate=rate, precision=0.0 if precision < 0 else precision)

    def with_volume(self, daily_volume: object) -> Workload:
        volume = check_volume(daily_volume)
        if math.isnan(self.alarm_rate):
            raise RocfuseError(
                f"These rows do not say how common positives are, so {option('daily_volume')} "
                f"cannot become alerts. Pass {option('prevalence')} too, or rows of both classes."
            )
        return replace(self, daily_volume=volume)

    def text(self, most: float | None) -> str:
        """`most` is the certified share of alarms, if there is one."""
        text = f"On those rows it alarms on {percent(self.alarm_rate)} of cases"
        if self.daily_volume is not None:
            alerts = _amount(self.alarm_rate * self.daily_volume)
            text += f". At {_amount(self.daily_volume)} cases a day, that is {alerts} alerts a day"
            if most is not None:
                text += f" (on average at most {_amount(most * self.daily_volume)})"
        if not math.isnan(self.precision):
            return f"{text}, with a precision of {percent(self.precision)}."
        return f"{text}. Its precision needs labels." if self.alarm_rate else f"{text}."

    def to_json(self) -> Document:
        volume = self.daily_volume
        return {
            "alarm_rate": strict(self.alarm_rate),
            "precision": strict(self.precision),
            "daily_volume": volume,
            "alerts_a_day": volume and self.alarm_rate * volume,
        }

    @classmethod
    def from_json(cls, entry: Document) -> Workload:
        rate, precision = (entry[key] for key in ("alarm_rate", "precision"))
        return cls(
            alarm_rate=math.nan if rate is None else float(rate),
            precision=math.nan if precision is None else float(precision),
            daily_volume=entry["daily_volume"] and float(entry["daily_volume"]),
        )


def check_volume(volume: object) -> float:
    if isinstance(volume, numbers.Real) and not isinstance(volume, bool):
        cases = float(volume)
        if 0 < cases < math.inf:
            return cases
    raise RocfuseError(f"{option('daily_volume', volume)} must be a number of cases, above 0.")


def _amount(cases: float) -> str:
    return f"{cases:,.0f}" if cases >= 10 else f"{cases:.2g}"
