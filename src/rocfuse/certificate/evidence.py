"""The rows behind a threshold, and whether they are enough for the guarantee asked of them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from rocfuse.certificate import thresholds
from rocfuse.certificate.aims import Aim
from rocfuse.certificate.bounds import allowed_errors, cases_needed, least_rate
from rocfuse.certificate.certificate import ASSUMPTIONS
from rocfuse.certificate.thresholds import Cut
from rocfuse.common.arrays import seeded
from rocfuse.common.errors import RocfuseError, check_share, option
from rocfuse.common.wording import percent
from rocfuse.counts.split import LARGEST_SHARE, spare
from rocfuse.curve.sweep import Sweep


@dataclass(frozen=True)
class Evidence:
    held: Sweep | None
    """Independent cases that did not shape the ranking."""
    fitting: Callable[[], Sweep] | None = None
    """The other cases. Aims that no order statistic can meet are chosen on them."""
    table_negatives: int | None = None
    """All negatives, if the split was automatic and so could have held out more."""
    grouped: bool = False
    timed: bool = False
    seed: int = 0
    evenly_weighted: bool = True

    def certify(self, aim: Aim, confidence: float, randomize: bool) -> Cut:
        cut = self._cut(aim, check_share("confidence", confidence, ends=False), randomize)
        assert cut.certificate is not None
        kinds = ["groups"] * self.grouped + ["time"] * self.timed or ["cases"]
        assumes = " ".join(ASSUMPTIONS[kind] for kind in kinds)
        return replace(cut, certificate=replace(cut.certificate, assumes=assumes))

    def _cut(self, aim: Aim, confidence: float, randomize: bool) -> Cut:
        held = self.check(aim, confidence)
        rng = seeded(self.seed, "gamma", held.fp, held.tp)
        if aim.max_fpr is not None:
            return thresholds.certified_budget(held, aim.max_fpr, confidence, randomize, rng)
        if aim.min_tpr is not None:
            return thresholds.certified_detection(held, aim.min_tpr, confidence, randomize, rng)
        if self.fitting is None:
            raise RocfuseError(
                "Rows that choose a threshold by cost or precision cannot also certify it. Make "
                "the rule without a confidence, then call rule.certify() on other rows."
            )
        if aim.min_precision is not None and self.grouped:
            raise RocfuseError(
                "Cannot certify a precision with groups: precision counts cases, and the bounds "
                f"are averages over groups. Aim at {option('max_fpr')}, or {_without()}."
            )
        if aim.min_precision is not None:
            return thresholds.certified_precision(held, self.fitting(), aim, confidence)
        chosen = thresholds.measured_cut(self.fitting(), aim, randomize=False)
        return thresholds.certified_as_chosen(held, chosen.score, confidence)

    def check(self, aim: Aim, confidence: float) -> Sweep:
        """The held-out cases, or a refusal that gives the numbers and the ways out."""
        held = self.held
        if held is None:
            raise RocfuseError(
                "Cannot certify a rule when no rows are held out from fitting. Hold some out with "
                f"{option('holdout', 'auto')}, or {_without()}."
            )
        check_counted(held.counted and self.evenly_weighted)
        if aim.max_fpr == 0 or aim.min_tpr == 1:
            raise RocfuseError(
                f"No number of cases can prove that a rule never errs. Allow some errors, or "
                f"{_without()}."
            )
        if aim.max_fpr is not None and allowed_errors(held.negatives, aim.max_fpr, confidence) < 0:
            raise RocfuseError(self._too_few_negatives(held.negatives, aim.max_fpr, confidence))
        if (
            aim.min_tpr is not None
            and allowed_errors(held.positives, 1 - aim.min_tpr, confidence) < 0
        ):
            raise RocfuseError(self._too_few_positives(held.positives, aim.min_tpr, confidence))
        return held

    def _too_few_negatives(self, held: int, budget: float, confidence: float) -> str:
        needed, total = cases_needed(budget, confidence), self.table_negatives
        unit = "groups with negatives" if self.grouped else "negatives"
        start = (
            f"Cannot certify {percent(budget)} false alarms at {percent(confidence)} confidence: "
            f"that needs {needed:,} held-out {unit}, and "
        )
        if total is not None and spare(total) >= needed:
            plan = option("plan_fpr", budget)
            plan += "" if confidence == 0.95 else f", {option('plan_confidence', confidence)}"
            return (
                f"{start}{held:,} were held out. The table has enough: combine it again with "
                f"{plan}, or {_without()}."
            )
        if total is None:
            have, more = held, f"there are only {held:,}. Hold out {needed - held:,}"
        else:
            have, short = spare(total), math.ceil(needed / LARGEST_SHARE - 1e-9) - total
            more = f"this table can spare {have:,} of its {total:,}. Label {short:,}"
        looser = ""
        if have:
            rate = least_rate(have, confidence)
            replan = have > held and option("max_fpr").endswith("=")  # the command plans for it
            names = option("max_fpr").rstrip("=") + " and plan_fpr" * replan
            looser = f"raise {names} to {rate:g}, "
        return f"{start}{more} more {unit}, {looser}or {_without()}."

    def _too_few_positives(self, held: int, min_tpr: float, confidence: float) -> str:
        unit = "groups with positives" if self.grouped else "positives"
        most = 1 - least_rate(held, confidence) if held else 0
        return (
            f"Cannot certify {percent(min_tpr)} detection at {percent(confidence)} confidence: "
            f"that needs {cases_needed(1 - min_tpr, confidence):,} held-out {unit}, and there are "
            f"only {held:,}. Label more, hold out a larger share with {option('holdout', 0.5)}, "
            f"ask for {option('min_tpr', round(most, 9))}, or {_without()}."
        )


def check_counted(counted: bool) -> None:
    if not counted:
        raise RocfuseError(
            "Cannot certify with weights that vary within a class: the bounds count cases. If a "
            f"row stands for several cases, pass its column as {option('count')}. Otherwise "
            f"drop the weights, or {_without()}."
        )


def _without() -> str:
    return f"pass {option('confidence', None)} for a rule without a guarantee"
