"""Whether a rule still keeps its promise, and what has changed in its input."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from textwrap import fill

import numpy as np

from rocfuse.certificate.bounds import interval, lower, upper
from rocfuse.common.arrays import Array
from rocfuse.common.wording import counted, percent, printable, quoted
from rocfuse.encoding.detector import Detector
from rocfuse.encoding.unseen import describe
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
    aim, bounds = record.aim, record.certificate
    if budget is None and aim and aim.min_tpr is not None:
        errors, cases, limit = totals[1] - alarms[1], totals[1], 1 - aim.min_tpr
        promise = f"the promise is at least {percent(aim.min_tpr)} detection"
    else:
        limits = budget, aim and aim.max_fpr, bounds and bounds.fpr_upper, record.fpr
        errors, cases, limit = alarms[0], totals[0], next(x for x in limits if isinstance(x, float))
        promise = f"the budget is {percent(limit)} false alarms"
    broken, holds = (
        lower(errors, cases, confidence) > limit,
        upper(errors, cases, confidence) <= limit,
    )
    return fields | {
        "verdict": BROKEN if broken else HOLDS if holds else TOO_FEW,
        "promise": promise,
    }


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
