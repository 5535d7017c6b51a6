"""A rule against new rows, labelled or not."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from rocfuse.api.counts import Counts
from rocfuse.api.new_rows import same_rows, score_new
from rocfuse.certificate.evidence import check_counted
from rocfuse.common.errors import RocfuseError, check_share, option, warn
from rocfuse.common.wording import quoted
from rocfuse.counts.roles import Labelling
from rocfuse.ingest.labels import labelled
from rocfuse.ingest.new_rows import score_table
from rocfuse.monitoring.checking import Check, findings, judged
from rocfuse.rule.record import Record
from rocfuse.rule.remarks import REUSED_ROWS
from rocfuse.scorers.scored import Scored


def check(
    record: Record, rows: Any, budget: float | None, confidence: float, **roles: Any
) -> Check:
    confidence = check_share("confidence", confidence, ends=False)
    budget = None if budget is None else check_share("max_fpr", budget)
    every, known = _scored(record, rows, roles)
    cases = every.counts.cases.sum(axis=0)
    if not cases.sum():
        raise RocfuseError("There are no rows to check. Pass at least one.")
    rate = float(record.decision.probability_of(every.scores) @ cases / cases.sum())
    result = Check(int(cases.sum()), rate, tuple(findings(record, every, rate)), confidence)
    if known is None or not any(known.counts.totals):
        return result
    check_counted(known.counts.evenly_weighted)
    if same_rows(known.levels, record.profile.levels):
        warn(REUSED_ROWS)
    if record.labelling.group and not known.grouped:
        warn(f"These rows have no groups, so each counts as independent. See {option('group')}.")
    return replace(result, **judged(record, known.independent(record.seed), budget, confidence))  # type: ignore[arg-type]


def _scored(record: Record, rows: Any, roles: dict[str, Any]) -> tuple[Scored, Scored | None]:
    """All the rows, and the labelled ones."""
    ranking = record.decision.ranking
    if isinstance(rows, Counts):
        return (scored := score_new(rows, ranking, record.labelling)), scored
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
    return score_table(table, Labelling("", count=labelling.count), ranking), known
