"""Bounds for a finished rule, from new labelled rows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from rocfuse.api.new_rows import check_groups_known, same_rows, score_new
from rocfuse.certificate.bounds import cases_needed
from rocfuse.certificate.certificate import ASSUMPTIONS, Certificate, observed_bounds
from rocfuse.certificate.evidence import check_counted
from rocfuse.common.arrays import seeded
from rocfuse.common.errors import check_share, warn
from rocfuse.common.wording import percent
from rocfuse.encoding.detector import report
from rocfuse.ingest.labels import check_both_classes
from rocfuse.rule.record import Record
from rocfuse.rule.remarks import GROUP_AVERAGES, REUSED_ROWS


def certified_on(record: Record, rows: Any, confidence: float, **roles: Any) -> Record:
    confidence = check_share("confidence", confidence, ends=False)
    scored = score_new(rows, record.decision.ranking, record.labelling, **roles)
    report(scored.unseen, strict=False)
    check_both_classes(*scored.counts.totals)
    check_counted(scored.counts.evenly_weighted)
    check_groups_known(record.labelling, scored)
    if same_rows(scored.levels, record.profile.levels):
        warn(REUSED_ROWS)
    scored = scored.independent(record.seed)
    chance, cases = record.decision.probability_of(scored.scores), scored.counts.cases
    bounds = observed_bounds(chance, cases, confidence, seeded(record.seed, "certify", cases))
    if scored.grouped:
        bounds = replace(bounds, assumes=ASSUMPTIONS["groups"])
    if record.aim and record.aim.max_fpr:
        _warn_if_over(record.aim.max_fpr, bounds)
    fpr, tpr = (cases @ chance / scored.counts.totals).tolist()
    notes = (GROUP_AVERAGES,) * scored.grouped
    return replace(record, fpr=fpr, tpr=tpr, measured_on="new", certificate=bounds, notes=notes)


def _warn_if_over(budget: float, bounds: Certificate) -> None:
    if bounds.fpr_upper > budget:
        needed = cases_needed(budget, bounds.confidence)
        few = f" Their {bounds.negatives:,} negatives are too few: any rule needs {needed:,}."
        warn(
            f"These rows do not certify the budget of {percent(budget)}: they bound false alarms "
            f"by {percent(bounds.fpr_upper, 'up')}.{few * (bounds.negatives < needed)}"
        )
