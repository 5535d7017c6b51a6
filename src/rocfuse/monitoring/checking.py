"""A finished rule on new rows: whether it keeps its promise, its new bounds, and any drift."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from textwrap import fill
from typing import Any

import numpy as np

from rocfuse.certificate.aim import Promise
from rocfuse.certificate.bounds import Alarms, cases_needed, interval, upper
from rocfuse.certificate.budget import Budget, limit_promise
from rocfuse.certificate.certificate import Certificate, assumptions, certificate_for
from rocfuse.certificate.evidence import check_counted
from rocfuse.common.arrays import Array, seeded
from rocfuse.common.errors import RocfuseError, check_share, option, warn
from rocfuse.common.wording import counted, percent, printable, quoted
from rocfuse.counts.roles import Labelling
from rocfuse.encoding.detector import Detector, describe, report
from rocfuse.ingest.counting import Counted
from rocfuse.ingest.labels import check_both_classes, labelled
from rocfuse.ingest.new_rows import check_groups_known, same_rows, score_new, score_table
from rocfuse.rule.record import GROUP_AVERAGES, Record
from rocfuse.scorers.scored import Scored

HOLDS = "holds"
BROKEN = "broken"
TOO_FEW = "too few rows to tell"
BY_CHANCE = 0.001  # how often a steady stream gets a finding of each kind
NOTABLE = 0.05  # the least share of a detector's outputs that must have moved


@dataclass(frozen=True)
class Check:
    """What new rows show. Made by `Rule.check`. Rates that need labels are None without them.

    Attributes:
        rows: The cases that were checked, labelled or not.
        alarm_rate: The share of them on which the rule alarms.
        findings: Shifts in the alarm rate, silent or drifted detectors, and unseen values.
        confidence: How sure the verdict and the intervals are.
        verdict: "holds", "broken" or "too few rows to tell"; None without labels.
        promise: What the verdict is about, in words.
        negatives: The independent negatives behind `fpr` and `fpr_interval`.
        positives: The independent positives behind `tpr` and `tpr_interval`.
        fpr: The false-alarm rate on these rows.
        fpr_interval: Its exact two-sided interval.
        tpr: The detection rate on these rows.
        tpr_interval: Its exact two-sided interval.
    """

    rows: int
    alarm_rate: float
    findings: tuple[str, ...]
    confidence: float
    verdict: str | None = None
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
        if self.fpr is not None and self.fpr_interval:
            cases = counted(self.negatives, "unseen negative")
            lines.append(f"False alarms: {self._rate(self.fpr, cases, self.fpr_interval)}.")
        if self.tpr is not None and self.tpr_interval:
            cases = counted(self.positives, "unseen positive")
            lines.append(f"Detection: {self._rate(self.tpr, cases, self.tpr_interval)}.")
        found = [fill(f"- {printable(text)}", 96, subsequent_indent="  ") for text in self.findings]
        return "\n".join([*lines, *(found or ["Nothing has shifted in the detectors."])])

    def _rate(self, rate: float, cases: str, ends: tuple[float, float]) -> str:
        span = f"{percent(ends[0], 'down')} to {percent(ends[1], 'up')}"
        return f"{percent(rate)} of {cases} ({percent(self.confidence)} interval {span})"


def check(
    record: Record, rows: Any, budget: float | None, confidence: float, **roles: Any
) -> Check:
    confidence = check_share("confidence", confidence, ends=False)
    if budget is not None:
        record = replace(record, aim=Budget(max_fpr=budget))
    every, known = _scored(record, rows, roles)
    cases = every.counts.cases.sum(axis=0)
    if not cases.sum():
        raise RocfuseError("There are no rows to check. Pass at least one.")
    rate = float(record.decision.probability_of(every.scores) @ cases / cases.sum())
    result = Check(
        rows=int(cases.sum()),
        alarm_rate=rate,
        findings=tuple(_findings(record, every, rate)),
        confidence=confidence,
    )
    if known is None or not any(known.counts.totals):
        return result
    check_counted(known.counts.evenly_weighted)
    warn_if_reused(record, known)
    if record.labelling.has("group") and not known.grouped:
        warn(f"These rows have no groups, so each counts as independent. See {option('group')}.")
    return _judged(result, record, known.independent(record.seed))


def _scored(record: Record, rows: Any, roles: dict[str, Any]) -> tuple[Scored, Scored | None]:
    """All the rows, and the labelled ones."""
    ranking = record.decision.ranking
    if isinstance(rows, Counted):
        scored = score_new(rows, ranking, record.labelling)
        return scored, scored
    table, labelling = labelled(rows, record.labelling, detectors=ranking.encoding.names, **roles)
    if roles.get("label") is None and not table.has(labelling.label):
        warn(
            f"The rows have no label column {quoted(labelling.label)}; name one with "
            f"{option('label')}."
        )
        known = None
    else:
        known = score_table(table, labelling, ranking)
    if known is not None and not known.unlabelled:
        return known, known
    without_labels = Labelling.of("", count=labelling.columns.get("count"))
    return score_table(table, without_labels, ranking), known


def _judged(result: Check, record: Record, scored: Scored) -> Check:
    """With the fields that rest on labels. The verdict uses one-sided bounds."""
    confidence = result.confidence
    negatives, positives = scored.counts.totals
    false, true = (scored.counts.cases @ record.decision.probability_of(scored.scores)).tolist()
    alarms = Alarms(false=false, negatives=negatives, true=true, positives=positives)
    promise = _promise(record, alarms, confidence)
    verdict = HOLDS if promise.kept else TOO_FEW
    return replace(
        result,
        verdict=BROKEN if promise.broken else verdict,
        promise=promise.text,
        negatives=negatives,
        positives=positives,
        fpr=false / negatives if negatives else None,
        fpr_interval=interval(false, negatives, confidence) if negatives else None,
        tpr=true / positives if positives else None,
        tpr_interval=interval(true, positives, confidence) if positives else None,
    )


def _promise(record: Record, alarms: Alarms, confidence: float) -> Promise:
    if record.aim and (own := record.aim.promise(alarms, confidence)):
        return own
    opening = "the rule has no budget, but its rows led one to expect at most"
    return limit_promise(opening, _expected_fpr(record), alarms, confidence)


def _expected_fpr(record: Record) -> float:
    """A measured rate is noisy, and low if its rows chose the threshold. So give it much room."""
    if record.certificate is not None:
        return record.certificate.fpr_upper
    both = record.profile.levels[0]
    negatives = record.profile.alarm_cases * both[0].sum() / both.sum()
    if not negatives:
        return record.fpr
    return float(upper(record.fpr * negatives, negatives, 1 - BY_CHANCE))


def certified_on(record: Record, rows: Any, confidence: float, **roles: Any) -> Record:
    confidence = check_share("confidence", confidence, ends=False)
    scored = score_new(rows, record.decision.ranking, record.labelling, **roles)
    report(scored.unseen, strict=False)
    check_both_classes(*scored.counts.totals)
    check_counted(scored.counts.evenly_weighted)
    check_groups_known(record.labelling, scored)
    warn_if_reused(record, scored)
    scored = scored.independent(record.seed)
    cases = scored.counts.cases
    chance = record.decision.probability_of(scored.scores)
    # A randomized rule's coins are tossed, since the bounds count whole alarms.
    false, true = seeded(record.seed, "certify", cases).binomial(cases, chance).sum(axis=1).tolist()
    negatives, positives = scored.counts.totals
    alarms = Alarms(false=false, negatives=negatives, true=true, positives=positives)
    bounds = certificate_for(alarms, confidence)
    bounds = replace(bounds, assumes=assumptions(grouped=scored.grouped))
    if record.aim and record.aim.budget:
        _warn_if_over(record.aim.budget, bounds)
    fpr, tpr = (cases @ chance / scored.counts.totals).tolist()
    notes = record.passing_over
    if scored.grouped:
        notes += (GROUP_AVERAGES,)
    return replace(record, fpr=fpr, tpr=tpr, measured_on="new", certificate=bounds, notes=notes)


def warn_if_reused(record: Record, scored: Scored) -> None:
    if same_rows(scored.levels, record.profile.levels):
        warn(
            "These rows have exactly the counts of those that shaped the rule. If they are the "
            "same rows, they say nothing about new cases."
        )


def _warn_if_over(budget: float, bounds: Certificate) -> None:
    if bounds.fpr_upper <= budget:
        return
    message = (
        f"These rows do not certify the budget of {percent(budget)}: they bound false alarms "
        f"by {percent(bounds.fpr_upper, 'up')}."
    )
    needed = cases_needed(budget, bounds.confidence)
    if bounds.negatives < needed:
        message += f" Their {bounds.negatives:,} negatives are too few: any rule needs {needed:,}."
    warn(message)


def _findings(record: Record, scored: Scored, alarm_rate: float) -> Iterator[str]:
    profile = record.profile
    rows = sum(scored.counts.totals)
    rates = np.array([[profile.alarm_rate, 1 - profile.alarm_rate], [alarm_rate, 1 - alarm_rate]])
    moved = abs(alarm_rate - profile.alarm_rate) > 0.1 * min(rates[0])
    if moved and _p_value(rates, profile.alarm_cases, rows) < BY_CHANCE:
        before_and_after = " to ".join(map(percent, rates[:, 0]))
        yield f"The alarm rate has shifted from {before_and_after}."
    encoding = record.decision.ranking.encoding
    now = [both.sum(axis=0) / rows for both in scored.levels]
    before = _nearest_mix(profile.levels, now)
    cases = profile.levels[0].sum() if profile.alarm_cases else 0
    for detector, then, shares in zip(encoding, before, now, strict=True):
        both = _coarse(detector, np.array([then, shares]))
        differs = _p_value(both, cases, rows) < BY_CHANCE / len(encoding)
        if differs and (text := _change(detector, both, then, shares)):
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
    tenth = np.arange(numbers)
    if numbers > 20:
        tenth = (np.cumsum(both[0, :numbers]) * 9.999).astype(int)
    cells = np.r_[tenth, 20 + np.arange(both.shape[1] - numbers)]
    return np.array([np.bincount(cells, side) for side in both])


def _p_value(shares: Array, before: float, now: float) -> float:
    """The least exact tail over the cells, corrected for their number. `before` is 0 if known."""
    from scipy.stats import betabinom, binom

    old = shares[0] * before + 0.5
    if before and now <= 20_000:
        worth = int(now)
        law = betabinom(worth, old, before + 1 - old)
    elif before:  # the same variance, without summing millions of terms
        worth = round(1 / (1 / now + 1 / before))
        law = binom(worth, old / (before + 1))
    else:
        worth = int(now)
        law = binom(worth, shares[0])
    hits = np.rint(shares[1] * worth)
    tested = shares.any(axis=0)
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
    text = f"has drifted: {percent(moved)} of its outputs have moved"
    gaps_now = now[missing].sum()
    gaps_then = then[missing].sum()
    if abs(gaps_now - gaps_then) > moved / 2:
        text += f", and it is missing in {percent(gaps_now)} of rows, from {percent(gaps_then)}"
    return text
