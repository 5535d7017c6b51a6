"""Bounds for a finished rule, from new labelled rows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from rocfuse.certificate.bounds import Alarms, cases_needed
from rocfuse.certificate.certificate import Certificate, assumptions, certificate_for
from rocfuse.certificate.evidence import check_counted
from rocfuse.common.arrays import seeded
from rocfuse.common.errors import check_share, warn
from rocfuse.common.wording import percent
from rocfuse.encoding.detector import report
from rocfuse.ingest.labels import check_both_classes
from rocfuse.ingest.new_rows import check_groups_known, same_rows, score_new
from rocfuse.rule.record import GROUP_AVERAGES, Record
from rocfuse.scorers.scored import Scored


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
    notes = (GROUP_AVERAGES,) if scored.grouped else ()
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
