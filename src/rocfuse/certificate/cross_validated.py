"""Evidence from out-of-fold scores. The final ranking saw every row, so it is approximate."""

from __future__ import annotations

from dataclasses import dataclass, replace

from rocfuse.certificate.bounds import cases_needed, least_rate
from rocfuse.certificate.certificate import Certificate, assumptions_of_folds
from rocfuse.certificate.evidence import EvenEvidence, without_guarantee
from rocfuse.common.errors import option, option_name
from rocfuse.common.wording import percent
from rocfuse.curve.sweep import Sweep


@dataclass(frozen=True, kw_only=True)
class CrossValidated(EvenEvidence):
    def choosing_sweep(self) -> Sweep:
        return self.sweep

    def stated(self, bounds: Certificate) -> Certificate:
        return replace(bounds, assumes=assumptions_of_folds(grouped=self.grouped), exact=False)

    def too_few_negatives(self, budget: float, confidence: float) -> str:
        have = self.sweep.negatives
        shortage = self._shortage("negatives", have, cases_needed(budget, confidence))
        return (
            f"Cannot certify {percent(budget)} false alarms at {percent(confidence)} confidence: "
            f"{shortage}, raise {option_name('max_fpr')} to {least_rate(have, confidence):g}, or "
            f"{without_guarantee()}."
        )

    def too_few_positives(self, min_tpr: float, confidence: float) -> str:
        have = self.sweep.positives
        shortage = self._shortage("positives", have, cases_needed(1 - min_tpr, confidence))
        most = round(1 - least_rate(have, confidence), 9)
        return (
            f"Cannot certify {percent(min_tpr)} detection at {percent(confidence)} confidence: "
            f"{shortage}, ask for {option('min_tpr', most)}, or {without_guarantee()}."
        )

    def _shortage(self, cases: str, have: int, needed: int) -> str:
        return (
            f"that needs {needed:,} {self.unit(cases)}, and this table has {have:,}. Label "
            f"{needed - have:,} more"
        )
