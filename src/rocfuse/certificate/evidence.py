"""What every kind of evidence gives to an aim."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from rocfuse.certificate.thresholds import Cut
from rocfuse.common.errors import RocfuseError, option
from rocfuse.curve.sweep import Sweep


@dataclass(frozen=True, kw_only=True)
class Evidence(ABC):
    """The rows behind a threshold. Each method gives a certified cut, or refuses with numbers."""

    sweep: Sweep
    """Independent cases, scored by a ranking that did not see them."""
    grouped: bool = False

    @abstractmethod
    def within_budget(self, max_fpr: float, confidence: float, randomize: bool) -> Cut: ...

    @abstractmethod
    def reaching_detection(self, min_tpr: float, confidence: float, randomize: bool) -> Cut: ...

    @abstractmethod
    def choosing_sweep(self) -> Sweep:
        """The cases on which to choose a threshold that no order statistic gives."""

    @abstractmethod
    def bounds_at(self, score: np.generic | None, confidence: float) -> Cut:
        """For alarming from a score that `choosing_sweep` chose. None never alarms."""


def check_counted(counted: bool) -> None:
    if not counted:
        raise RocfuseError(
            "Cannot certify with weights that vary within a class: the bounds count cases. If a "
            f"row stands for several cases, pass its column as {option('count')}. Otherwise "
            f"drop the weights, or {without_guarantee()}."
        )


def without_guarantee() -> str:
    return f"pass {option('confidence', None)} for a rule without a guarantee"
