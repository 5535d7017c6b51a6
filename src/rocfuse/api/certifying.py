"""Bounds for a finished rule, from new labelled rows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from rocfuse.api.sides import new_counts
from rocfuse.certificate.bounds import cases_needed
from rocfuse.certificate.certificate import ASSUMPTIONS, observed_bounds
from rocfuse.certificate.evidence import check_counted
from rocfuse.common.arrays import seeded
from rocfuse.common.errors import check_share, warn
from rocfuse.common.wording import percent
from rocfuse.counts.patterns import PatternCounts
from rocfuse.counts.split import one_case_per_group
from rocfuse.reading.labels import check_both_classes
from rocfuse.rule.profile import level_counts
from rocfuse.rule.record import Record


def certified_on(record: Record, rows: Any, confidence: float, **roles: Any) -> Record:
    confidence = check_share("confidence", confidence, ends=False)
    ranking = record.decision.ranking
    counts = new_counts(rows, record.labelling, ranking.encoding.names, ranking.encoding, **roles)
    check_both_classes(*counts.totals)
    check_counted(counts.evenly_weighted)
    warn_if_reused(record, counts)
    cases = one_case_per_group(counts, record.seed)
    chance = record.decision.probability_of(ranking.score_entries(cases))
    rng = seeded(record.seed, "certify", cases.keys, cases.cases)
    bounds = observed_bounds(chance, cases.cases, confidence, rng)
    if "group" in counts.tags:
        bounds = replace(bounds, assumes=ASSUMPTIONS["groups"])
    budget = record.aim and record.aim.max_fpr
    if budget and bounds.fpr_upper > budget:
        needed = cases_needed(budget, confidence)
        few = f" Their {bounds.negatives:,} negatives are too few: any rule needs {needed:,}."
        warn(
            f"These rows do not certify the budget of {percent(budget)}: they bound false alarms "
            f"by {percent(bounds.fpr_upper, 'up')}.{few * (bounds.negatives < needed)}"
        )
    fpr, tpr = (cases.cases @ chance / cases.totals).tolist()
    return replace(record, fpr=fpr, tpr=tpr, measured_on="new", certificate=bounds, notes=())


def warn_if_reused(record: Record, counts: PatternCounts) -> None:
    seen = level_counts(record.decision.ranking.encoding, counts)
    if all(map(np.array_equal, seen, record.profile.levels)):
        warn(
            "These rows have exactly the counts of those that shaped the rule. If they are the "
            "same rows, they say nothing about new cases."
        )
