"""What a user should hear about a threshold beyond its rates."""

from __future__ import annotations

import math

from rocfuse.certificate.aims import Aim
from rocfuse.certificate.thresholds import Cut
from rocfuse.common.errors import option, warn
from rocfuse.common.wording import percent

GROUP_AVERAGES = "These rates are averages over groups, in which a large group counts as one."
REUSED_ROWS = (
    "These rows have exactly the counts of those that shaped the rule. If they are the same rows, "
    "they say nothing about new cases."
)


def remarks(aim: Aim, cut: Cut, randomized: bool, text: str) -> tuple[str, ...]:
    """Notes to keep with the rule. One that makes the rule useless is a warning as well."""
    if useless := trivial(aim, cut.fpr, cut.tpr, randomized):
        if cut.fpr == cut.tpr == 0 and text != "NEVER":
            useless += " The rule alarms only on cases more suspicious than any of these."
        warn(useless)
        return (useless,)
    if aim.miss_cost is not None and aim.prevalence is not None and not math.isnan(cut.tpr):
        per_fpr, per_miss = aim.cost_weights(aim.prevalence)
        cost = per_fpr * cut.fpr + per_miss * (1 - cut.tpr)
        return (f"That costs {cost:.4g} a case. That no rule costs less is not guaranteed.",)
    return ()


def trivial(aim: Aim, fpr: float, tpr: float, randomized: bool = False) -> str | None:
    never, always = fpr == 0 and tpr == 0, fpr == 1 and tpr == 1
    if aim.miss_cost is not None and (never or always):
        return (
            f"At these costs the cheapest choice is to {'never' if never else 'always'} alarm: the "
            "detectors add nothing. Check the costs and the prevalence."
        )
    if aim.max_fpr is not None and never and not randomized:
        spend = (
            f"Pass {option('randomize', True)} to spend it on a share of the top cases, or raise"
        )
        return (
            f'Only "never alarm" fits a budget of {percent(aim.max_fpr)} on these rows: the most '
            f"suspicious cases alone hold too many negatives. "
            f"{spend if aim.max_fpr else 'Raise'} {option('max_fpr')}."
        )
    if aim.min_tpr is not None and always:
        return (
            f'Only "always alarm" reaches {percent(aim.min_tpr)} detection. Lower '
            f"{option('min_tpr')}, allow a longer rule, or label more positives."
        )
    return None
