"""How many negatives to hold out for a budget. It goes by counts, and never by results."""

from __future__ import annotations

import bisect
import math
from dataclasses import dataclass

from rocfuse.certificate.bounds import allowed_errors, cases_needed
from rocfuse.counts.split import Plan, spare

# Detection grows about as these powers of the budget spent and of the negatives left to fit on.
SPENDING_POWER = 0.55
FITTING_POWER = 0.05
FITTING_POWER_WITH_POSITIVES = 0.2
SHARES = [percent / 100 for percent in range(30, 73, 3)]


@dataclass(frozen=True, kw_only=True)
class BudgetPlan(Plan):
    """The usual share of the positives, and as many negatives as serve the threshold best."""

    max_fpr: float
    confidence: float

    def needed(self, total: int) -> int:
        fewest = cases_needed(self.max_fpr, self.confidence)
        return fewest if fewest <= spare(total) else 0

    def negatives(self, total: int, *, with_positives: bool = False) -> int:
        """More negatives let the rule spend more of its budget, and leave fewer to rank with."""
        least = max(self.positives(total), self.needed(total))
        if not self.needed(total):  # the budget is out of reach, so serve the looser ones
            return least if with_positives else max(least, spare(total))
        power = FITTING_POWER_WITH_POSITIVES if with_positives else FITTING_POWER

        def worth(held: int) -> float:
            spent = (self._allowed(held) + 1) / (held + 1)
            return float(spent**SPENDING_POWER * (total - held) ** power)

        steps = {self._step_within(math.floor(share * total)) for share in SHARES}
        return max(sorted(max(least, step) for step in steps), key=worth)

    def _step_within(self, most: int) -> int:
        """The fewest negatives that allow as many false alarms: more only raise the threshold."""
        return bisect.bisect_left(range(most), self._allowed(most), key=self._allowed)

    def _allowed(self, negatives: int) -> int:
        return allowed_errors(negatives, self.max_fpr, self.confidence)


def automatic_plan(max_fpr: float, confidence: float) -> Plan:
    return BudgetPlan(max_fpr=max_fpr, confidence=confidence) if max_fpr else Plan()
