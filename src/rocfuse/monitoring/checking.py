"""Whether a rule still keeps its promise, and what has changed in its input."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from textwrap import fill

import numpy as np

from rocfuse.certificate.aims import Aim
from rocfuse.certificate.bounds import interval, lower, upper
from rocfuse.common.arrays import Array
from rocfuse.common.wording import counted, percent, printable, quoted
from rocfuse.curve.points import precision
from rocfuse.encoding.detector import Detector, describe
from rocfuse.rule.record import Record
from rocfuse.scorers.scored import Scored

HOLDS, BROKEN, TOO_FEW = "holds", "broken", "too few rows to tell"
BY_CHANCE = 0.001  # how often a steady stream gets a finding of each kind
NOTABLE = 0.05  # the least share of a detector's outputs that must have moved


@dataclass(frozen=True)
class Check:
    """What new rows show. Rates that need labels are None without them."""

    rows: int
    alarm_rate: float
    findings: tuple[str, ...]
    """Shifts in the alarm rate, silent or drifted detectors, and unseen values."""
    confidence: float
    verdict: str | None = None
    """"holds", "broken" or "too few rows to tell"; None without labels."""
    promise: str = ""
    negatives: int = 0
    positives: int = 0
    fpr: float | None = None
    fpr_interval: tuple[float, float] | None = None
    tpr: float | None = None
    tpr_interval: tuple[float, float] | None = None

    def __str__(self) -> str:
        head = f"{self.verdict}: {self.promise}." if self.verdict else "no labels, so no verdict."
        lines = [
            head.capitalize(),
            f"Alarms on {percent(self.alarm_rate)} of {counted(self.rows, 'new row')}.",
        ]
        for name, rate, ends, cases in (
            (
                "False alarms",
                self.fpr,
                self.fpr_interval,
                counted(self.negatives, "unseen negative"),
            ),
            ("Detection", self.tpr, self.tpr_interval, counted(self.positives, "unseen positive")),
        ):
            if rate is not None and ends is not None:
                span = f"{percent(ends[0], 'down')} to {percent(ends[1], 'up')}"
                lines.append(
                    f"{name}: {percent(rate)} of {cases} ({percent(self.confidence)} interval "
                    f"{span})."
                )
        findings = [
            fill(f"- {printable(text)}", 96, subsequent_indent="  ") for text in self.findings
        ]
        return "\n".join([*lines, *(findings or ["Nothing has shifted in the detectors."])])


def judged(
    record: Record, scored: Scored, budget: float | None, confidence: float
) -> dict[str, object]:
    """The fields of a `Check` that rest on labels. The verdict uses one-sided bounds."""
    totals = scored.counts.totals
    alarms = (scored.counts.cases @ record.decision.probability_of(scored.scores)).tolist()
    fields: dict[str, object] = {"negatives": totals[0], "positives": totals[1]}
    for name, hits, cases in zip(("fpr", "tpr"), alarms, totals, strict=True):
        if cases:
            fields |= {name: hits / cases, f"{name}_interval": interval(hits, cases, confidence)}
    promise, broken, holds = _promise(record, budget, alarms, totals, confidence)
    return fields | {
        "verdict": BROKEN if broken else HOLDS if holds else TOO_FEW,
        "promise": promise,
    }


def _promise(
    record: Record,
    budget: float | None,
    alarms: list[float],
    totals: tuple[int, int],
    confidence: float,
) -> tuple[str, bool, bool]:
    """What the rule promised, whether the rows show it broken, and whether they show it kept."""
    aim = record.aim if budget is None else Aim(max_fpr=budget)
    by_precision = aim is not None and aim.min_precision is not None
    each = (1 + confidence) / 2 if by_precision else confidence
    (fpr_low, tpr_low), (fpr_high, tpr_high) = (
        map(bound, alarms, totals, [each] * 2) for bound in (lower, upper)
    )
    if aim and aim.min_precision is not None and aim.prevalence is not None:
        best, worst = (
            precision(fpr_low, tpr_high, aim.prevalence),
            precision(fpr_high, tpr_low, aim.prevalence),
        )
        text = f"the promise is {percent(aim.min_precision)} precision"
        return text, bool(best < aim.min_precision), bool(worst >= aim.min_precision)
    if aim and aim.min_tpr is not None:
        text = f"the promise is at least {percent(aim.min_tpr)} detection"
        return text, bool(tpr_high < aim.min_tpr), bool(tpr_low >= aim.min_tpr)
    if aim and aim.max_fpr is not None:
        limit, text = aim.max_fpr, "the budget is"
    else:
        limit, text = (
            _expected_fpr(record),
            "the rule has no budget, but its rows led one to expect at most",
        )
    return f"{text} {percent(limit)} false alarms", bool(fpr_low > limit), bool(fpr_high <= limit)


def _expected_fpr(record: Record) -> float:
    """A measured rate is noisy, and low if its rows chose the threshold. So give it much room."""
    if record.certificate is not None:
        return record.certificate.fpr_upper
    both = record.profile.levels[0]
    negatives = record.profile.alarm_cases * both[0].sum() / both.sum()
    return (
        float(upper(record.fpr * negatives, negatives, 1 - BY_CHANCE)) if negatives else record.fpr
    )


def findings(record: Record, scored: Scored, alarm_rate: float) -> Iterator[str]:
    profile, rows = record.profile, sum(scored.counts.totals)
    rates = np.array([[profile.alarm_rate, 1 - profile.alarm_rate], [alarm_rate, 1 - alarm_rate]])
    moved = abs(alarm_rate - profile.alarm_rate) > 0.1 * min(rates[0])
    if moved and _p_value(rates, profile.alarm_cases, rows) < BY_CHANCE:
        before_and_after = " to ".join(map(percent, rates[:, 0]))
        yield f"The alarm rate has shifted from {before_and_after}."
    encoding = record.decision.ranking.encoding
    now = [both.sum(axis=0) / rows for both in scored.levels]
    before, cases = (
        _nearest_mix(profile.levels, now),
        profile.levels[0].sum() * bool(profile.alarm_cases),
    )
    for detector, then, shares in zip(encoding, before, now, strict=True):
        both = _coarse(detector, np.array([then, shares]))
        if _p_value(both, cases, rows) < BY_CHANCE / len(encoding) and (
            text := _change(detector, both, then, shares)
        ):
            yield f"Detector {quoted(detector.name)} {text}."
    yield from (describe(name, strangers) for name, strangers in scored.unseen.items() if strangers)


def _nearest_mix(levels: tuple[Array, ...], now: list[Array]) -> list[Array]:
    """The old rows at the prevalence that best explains the new: more positives are no drift."""
    classes = [both / np.maximum(both.sum(axis=1, keepdims=True), 1e-300) for both in levels]
    old = levels[0][1].sum() / levels[0].sum()
    gaps = [np.cumsum(both[1] - both[0]) for both in classes]
    fits = [
        np.cumsum(shares - both[0]) @ gap / (gap @ gap)
        for both, shares, gap in zip(classes, now, gaps, strict=True)
        if np.abs(gap).max() > 0.1
    ]
    share = float(np.clip(np.median(fits), 0, 1)) if len(fits) > 2 else old
    return [(1 - share) * both[0] + share * both[1] for both in classes]


def _coarse(detector: Detector, both: Array) -> Array:
    """A score's bins pooled into tenths, so that each holds enough rows to test."""
    numbers = len(detector.values)
    tenth = (
        (np.cumsum(both[0, :numbers]) * 9.999).astype(int) if numbers > 20 else np.arange(numbers)
    )
    cells = np.r_[tenth, 20 + np.arange(both.shape[1] - numbers)]
    return np.array([np.bincount(cells, side) for side in both])


def _p_value(shares: Array, before: float, now: float) -> float:
    """The least exact tail over the cells, corrected for their number. `before` is 0 if known."""
    from scipy.stats import betabinom, binom

    hits, tested = np.rint(shares[1] * now), shares.any(axis=0)
    old = shares[0] * before + 0.5
    law = betabinom(int(now), old, before + 1 - old) if before and now <= 20_000 else None
    if law is None:  # the same variance, without summing millions of terms
        worth = round(1 / (1 / now + 1 / before)) if before else int(now)
        hits, law = (
            np.rint(shares[1] * worth),
            binom(worth, old / (before + 1) if before else shares[0]),
        )
    return float(2 * np.minimum(law.cdf(hits), law.sf(hits - 1))[tested].min() * tested.sum())


def _change(detector: Detector, both: Array, then: Array, now: Array) -> str | None:
    missing = slice(detector.missing_level, None)
    if now[missing].sum() > 0.99:
        return "has gone silent: it gives no answers"
    if detector.is_verdict and not now[len(detector.values) - 1]:
        return "has gone silent: it never fires"
    if now.max() == 1 and len(detector.values) > 2:
        return "has gone silent: it is stuck on one value"
    moved = np.abs(both[1] - both[0]).sum() / 2
    if moved < NOTABLE * min(1, 5 * (1 - both[0].max())):
        return None
    gaps = now[missing].sum(), then[missing].sum()
    empty = f", and it is missing in {percent(gaps[0])} of rows, from {percent(gaps[1])}"
    return f"has drifted: {percent(moved)} of its outputs have moved" + empty * bool(
        abs(gaps[0] - gaps[1]) > moved / 2
    )
