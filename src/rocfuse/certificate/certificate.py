"""The guarantee that a rule carries."""

from dataclasses import dataclass

from rocfuse.certificate.bounds import Rates
from rocfuse.common.wording import percent

_CASES = "New cases are independent and drawn like the held-out ones."
_GROUPS = (
    "New groups are independent and drawn like the held-out ones. Rates are averages over "
    "groups, measured on one case of each class from each group."
)
_TIME = (
    "The future is like the latest rows, which were held out, and those rows are independent "
    "of each other."
)
_FOLDS = (
    "Cross-validation stands in for held-out rows, so the bounds are approximate: they can fail "
    "more often than the confidence says."
)
_CHANCES = (
    "Each row was labelled independently, with the chance given for it, and no kind of case has a "
    "smaller chance than"
)
VOID_IF = (
    "Void if you retried seeds or detectors until you liked the result, if only flagged cases "
    "were ever labelled, or if the negatives drift."
)
VOID_FOR_ALARMS_IF = (
    "Void if you retried seeds or detectors until you liked the result, or if the cases drift, as "
    "when positives grow more common."
)


@dataclass(frozen=True)
class Certificate:
    """Bounds on a rule's true rates. Each holds at `confidence` on its own.

    Attributes:
        fpr_upper: The false-alarm rate on new cases is at most this.
        tpr_lower: The detection rate on new cases is at least this.
        confidence: How sure each bound is, such as 0.95.
        negatives: The unseen negatives behind `fpr_upper`; with groups, one from each group.
        positives: The unseen positives behind `tpr_lower`.
        assumes: What must be true of new cases, in words.
        precision_lower: For a rule that aims at a precision, the precision is at least this.
        exact: False if the bounds come from cross-validation, and so are approximate.
        alarm_rate_upper: For a budget of alarms, the share of all cases that alarm is at most this.
        cases: The unseen cases, labelled or not, behind `alarm_rate_upper`.
    """

    fpr_upper: float
    tpr_lower: float
    confidence: float
    negatives: int
    positives: int
    assumes: str = _CASES
    precision_lower: float | None = None
    exact: bool = True
    alarm_rate_upper: float | None = None
    cases: int = 0


def certificate_for(rates: Rates, confidence: float) -> Certificate:
    return Certificate(
        fpr_upper=rates.fpr_bounds(confidence)[1],
        tpr_lower=rates.tpr_bounds(confidence)[0],
        confidence=confidence,
        negatives=rates.negatives,
        positives=rates.positives,
    )


def bound_lines(bounds: Certificate) -> list[str]:
    """A budget of alarms needs no labels, and without them the two rates have no bound."""
    rows = "unseen" if bounds.exact else "out-of-fold"
    lines = []
    if bounds.alarm_rate_upper is not None:
        most = percent(bounds.alarm_rate_upper, "up")
        lines.append(f"alarms on at most {most} of cases (from {bounds.cases:,} {rows} cases)")
    if bounds.negatives or not bounds.cases:
        most = percent(bounds.fpr_upper, "up")
        lines.append(f"false alarms at most {most} (from {bounds.negatives:,} {rows} negatives)")
    if bounds.positives or not bounds.cases:
        least = percent(bounds.tpr_lower, "down")
        lines.append(f"detection at least {least} (from {bounds.positives:,} {rows} positives)")
    if bounds.precision_lower is not None:
        lines.append(f"precision at least {percent(bounds.precision_lower, 'down')}")
    return lines


def assumptions(*, grouped: bool, timed: bool = False) -> str:
    if grouped and timed:
        return f"{_GROUPS} {_TIME}"
    if grouped:
        return _GROUPS
    return _TIME if timed else _CASES


def assumptions_of_folds(*, grouped: bool) -> str:
    alike = _GROUPS if grouped else _CASES
    return f"{alike.replace('held-out', 'labelled')} {_FOLDS}"


def assumptions_of_chances(least: float, *, timed: bool, exact: bool) -> str:
    alike = (
        assumptions(grouped=False, timed=timed) if exact else assumptions_of_folds(grouped=False)
    )
    return f"{alike} {_CHANCES} {least:.3g}."


def rests_on_chances(bounds: Certificate) -> bool:
    return bounds.positives > 0 and _CHANCES in bounds.assumes
