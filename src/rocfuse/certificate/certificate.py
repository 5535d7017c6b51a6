"""The guarantee that a rule carries."""

from dataclasses import dataclass

from rocfuse.certificate.bounds import Alarms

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
VOID_IF = (
    "Void if you retried seeds or detectors until you liked the result, if only flagged cases "
    "were ever labelled, or if the negatives drift."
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
    """

    fpr_upper: float
    tpr_lower: float
    confidence: float
    negatives: int
    positives: int
    assumes: str = _CASES
    precision_lower: float | None = None
    exact: bool = True


def certificate_for(alarms: Alarms, confidence: float) -> Certificate:
    return Certificate(
        fpr_upper=alarms.fpr_bounds(confidence)[1],
        tpr_lower=alarms.tpr_bounds(confidence)[0],
        confidence=confidence,
        negatives=alarms.negatives,
        positives=alarms.positives,
    )


def assumptions(*, grouped: bool, timed: bool = False) -> str:
    if grouped and timed:
        return f"{_GROUPS} {_TIME}"
    if grouped:
        return _GROUPS
    return _TIME if timed else _CASES


def assumptions_of_folds(*, grouped: bool) -> str:
    alike = _GROUPS if grouped else _CASES
    return f"{alike.replace('held-out', 'labelled')} {_FOLDS}"
