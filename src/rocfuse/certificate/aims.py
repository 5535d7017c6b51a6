"""The kinds of aim, by the options that ask for them."""

from typing import Any

from rocfuse.certificate.aim import Aim
from rocfuse.certificate.alarm_rate import AlarmRate
from rocfuse.certificate.budget import Budget
from rocfuse.certificate.costs import Costs
from rocfuse.certificate.detection import Detection
from rocfuse.certificate.precision import Precision
from rocfuse.common.errors import RocfuseError, option

AIMS: dict[type[Aim], tuple[str, ...]] = {
    Budget: ("max_fpr",),
    Detection: ("min_tpr",),
    Precision: ("min_precision",),
    AlarmRate: ("max_alarm_rate",),
    Costs: ("false_alarm_cost", "miss_cost"),
}
AIM_OPTIONS = tuple(name for names in AIMS.values() for name in names)


def aim_from(prevalence: float | None = None, **options: Any) -> Aim:
    """The one aim that the options ask for. An option that is None was not given."""
    given = {name for name, value in options.items() if value is not None}
    asked = [kind for kind, names in AIMS.items() if given.intersection(names)]
    if len(asked) != 1 or not given.issubset(AIM_OPTIONS):
        raise RocfuseError(
            f"Give exactly one aim: {option('max_fpr', 0.01)}, {option('min_tpr', 0.9)}, "
            f"{option('min_precision', 0.8)}, {option('max_alarm_rate', 0.02)}, or "
            f"{option('false_alarm_cost')} with {option('miss_cost')}."
        )
    (kind,) = asked
    return kind(prevalence=prevalence, **{name: options.get(name) for name in AIMS[kind]})
