"""Evidence from rows that were held out of fitting. Its bounds are exact."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rocfuse.certificate import thresholds
from rocfuse.certificate.bounds import allowed_errors, cases_needed, least_rate
from rocfuse.certificate.certificate import assumptions
from rocfuse.certificate.evidence import Evidence, check_counted, without_guarantee
from rocfuse.certificate.thresholds import Cut
from rocfuse.common.arrays import seeded
from rocfuse.common.errors import RocfuseError, on_command_line, option, option_name
from rocfuse.common.wording import percent
from rocfuse.counts.split import LARGEST_SHARE, spare
from rocfuse.curve.sweep import Sweep


@dataclass(frozen=True, kw_only=True)
class HeldOut(Evidence):
    fitting: Callable[[], Sweep] | None = None
    """The other cases, if there are any."""
    table_negatives: int | None = None
    """All negatives, if the split was automatic and so could have held out more."""
    timed: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        check_counted(self.sweep.counted)

    def within_budget(self, max_fpr: float, confidence: float, randomize: bool) -> Cut:
        _check_some_errors(max_fpr)
        if allowed_errors(self.sweep.negatives, max_fpr, confidence) < 0:
            raise RocfuseError(self._too_few_negatives(max_fpr, confidence))
        cut = thresholds.certified_budget(self.sweep, max_fpr, confidence, self._coin(randomize))
        return self._stated(cut)

    def reaching_detection(self, min_tpr: float, confidence: float, randomize: bool) -> Cut:
        _check_some_errors(1 - min_tpr)
        if allowed_errors(self.sweep.positives, 1 - min_tpr, confidence) < 0:
            raise RocfuseError(self._too_few_positives(min_tpr, confidence))
        cut = thresholds.certified_detection(self.sweep, min_tpr, confidence, self._coin(randomize))
        return self._stated(cut)

    def choosing_sweep(self) -> Sweep:
        if self.fitting is None:
            raise RocfuseError(
                "Rows that choose a threshold by cost or precision cannot also certify it. Make "
                "the rule without a confidence, then call rule.certify() on other rows."
            )
        return self.fitting()

    def bounds_at(self, score: np.generic | None, confidence: float) -> Cut:
        return self._stated(thresholds.certified_as_chosen(self.sweep, score, confidence))

    def _coin(self, randomize: bool) -> np.random.Generator | None:
        return seeded(self.seed, "gamma", self.sweep.fp, self.sweep.tp) if randomize else None

    def _stated(self, cut: Cut) -> Cut:
        assert cut.certificate is not None
        assumes = assumptions(grouped=self.grouped, timed=self.timed)
        return replace(cut, certificate=replace(cut.certificate, assumes=assumes))

    def _unit(self, cases: str) -> str:
        return f"groups with {cases}" if self.grouped else cases

    def _too_few_negatives(self, budget: float, confidence: float) -> str:
        held = self.sweep.negatives
        needed = cases_needed(budget, confidence)
        total = self.table_negatives
        unit = self._unit("negatives")
        start = (
            f"Cannot certify {percent(budget)} false alarms at {percent(confidence)} confidence: "
            f"that needs {needed:,} held-out {unit}, and"
        )
        if total is None:
            have = held
            shortage = f"there are only {held:,}. Hold out {needed - held:,}"
        elif spare(total) < needed:
            have = spare(total)
            short = math.ceil(needed / LARGEST_SHARE - 1e-9) - total
            shortage = f"this table can spare {have:,} of its {total:,}. Label {short:,}"
        else:
            plan = option("plan_fpr", budget)
            if confidence != 0.95:
                plan += f", {option('plan_confidence', confidence)}"
            return (
                f"{start} {held:,} were held out. The table has enough: combine it again with "
                f"{plan}, or {without_guarantee()}."
            )
        looser = ""
        if have:
            names = option_name("max_fpr")
            if have > held and not on_command_line():  # the command plans for its own budget
                names += " and plan_fpr"
            looser = f"raise {names} to {least_rate(have, confidence):g}, "
        return f"{start} {shortage} more {unit}, {looser}or {without_guarantee()}."

    def _too_few_positives(self, min_tpr: float, confidence: float) -> str:
        held = self.sweep.positives
        needed = cases_needed(1 - min_tpr, confidence)
        most = 1 - least_rate(held, confidence) if held else 0
        return (
            f"Cannot certify {percent(min_tpr)} detection at {percent(confidence)} confidence: "
            f"that needs {needed:,} held-out {self._unit('positives')}, and there are "
            f"only {held:,}. Label more, hold out a larger share with {option('holdout', 0.5)}, "
            f"ask for {option('min_tpr', round(most, 9))}, or {without_guarantee()}."
        )


def _check_some_errors(rate: float) -> None:
    if rate == 0:
        raise RocfuseError(
            "No number of cases can prove that a rule never errs. Allow some errors, or "
            f"{without_guarantee()}."
        )
