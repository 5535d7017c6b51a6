"""What every kind of evidence gives to an aim."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from rocfuse.certificate import thresholds
from rocfuse.certificate.bounds import allowed_errors
from rocfuse.certificate.certificate import Certificate
from rocfuse.certificate.thresholds import Cut
from rocfuse.common.arrays import seeded
from rocfuse.common.errors import RocfuseError, option
from rocfuse.curve.sweep import Sweep


@dataclass(frozen=True, kw_only=True)
class Evidence(ABC):
    """The rows behind a threshold. Each method gives a certified cut, or refuses with numbers."""

    sweep: Sweep
    """Independent cases, scored by a ranking that did not see them."""
    grouped: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        check_counted(self.sweep.counted)

    def within_budget(self, max_fpr: float, confidence: float, randomize: bool) -> Cut:
        _check_some_errors(max_fpr)
        if allowed_errors(self.sweep.negatives, max_fpr, confidence) < 0:
            raise RocfuseError(self.too_few_negatives(max_fpr, confidence))
        cut = thresholds.certified_budget(self.sweep, max_fpr, confidence, self._coin(randomize))
        return self._stated(cut)

    def reaching_detection(self, min_tpr: float, confidence: float, randomize: bool) -> Cut:
        _check_some_errors(1 - min_tpr)
        if allowed_errors(self.sweep.positives, 1 - min_tpr, confidence) < 0:
            raise RocfuseError(self.too_few_positives(min_tpr, confidence))
        cut = thresholds.certified_detection(self.sweep, min_tpr, confidence, self._coin(randomize))
        return self._stated(cut)

    def bounds_at(self, score: np.generic | None, confidence: float) -> Cut:
        """For alarming from a score that `choosing_sweep` chose. None never alarms."""
        return self._stated(thresholds.certified_as_chosen(self.sweep, score, confidence))

    @abstractmethod
    def choosing_sweep(self) -> Sweep:
        """The cases on which to choose a threshold that no order statistic gives."""

    @abstractmethod
    def stated(self, bounds: Certificate) -> Certificate:
        """With what this kind of evidence assumes."""

    @abstractmethod
    def too_few_negatives(self, budget: float, confidence: float) -> str: ...

    @abstractmethod
    def too_few_positives(self, min_tpr: float, confidence: float) -> str: ...

    def unit(self, cases: str) -> str:
        return f"groups with {cases}" if self.grouped else cases

    def _coin(self, randomize: bool) -> np.random.Generator | None:
        return seeded(self.seed, "gamma", self.sweep.fp, self.sweep.tp) if randomize else None

    def _stated(self, cut: Cut) -> Cut:
        assert cut.certificate is not None
        return replace(cut, certificate=self.stated(cut.certificate))


def _check_some_errors(rate: float) -> None:
    if rate == 0:
        raise RocfuseError(
            "No number of cases can prove that a rule never errs. Allow some errors, or "
            f"{without_guarantee()}."
        )


def check_counted(counted: bool) -> None:
    if not counted:
        raise RocfuseError(
            "Cannot certify with weights that vary within a class: the bounds count cases. If a "
            f"row stands for several cases, pass its column as {option('count')}. Otherwise "
            f"drop the weights, or {without_guarantee()}."
        )


def without_guarantee() -> str:
    return f"pass {option('confidence', None)} for a rule without a guarantee"
