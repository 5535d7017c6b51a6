"""Rules that trade some detection for size. Each is found on the fitting rows alone."""

from __future__ import annotations

from dataclasses import replace

from rocfuse.certificate.aims import Aim
from rocfuse.certificate.bounds import allowed_errors
from rocfuse.certificate.thresholds import Cut, measured_cut
from rocfuse.common.errors import RocfuseError, option
from rocfuse.common.wording import counted, percent
from rocfuse.estimators.estimate import Estimate
from rocfuse.fitting.thresholding import Thresholder
from rocfuse.rule.decision import Decision
from rocfuse.rule.record import Record
from rocfuse.scorers.ranking import Ranking


def compacted(full: Thresholder) -> Thresholder:
    """The full ranking if it fits in SQL, or else the largest refit that does."""
    if _fits_in_sql(full.ranking):
        return full
    from rocfuse.estimators.compact import compact_estimate

    sides = full.sides
    for shrink in () if sides.known else (1, 2, 8, 32):
        smaller = Thresholder(sides, *compact_estimate(sides.fitting, sides.seed, shrink))
        if _fits_in_sql(smaller.ranking):
            return smaller
    raise RocfuseError(f"No compact rule fits in SQL. Use fewer {option('detectors')}.")


def _fits_in_sql(ranking: Ranking) -> bool:
    from rocfuse.export.sql import exports_everywhere

    return exports_everywhere(Decision(ranking, ()))


def shortened(full: Thresholder, aim: Aim, confidence: float | None, max_terms: int) -> Record:
    """An OR of ANDs with at most so many conditions in all."""
    from rocfuse.estimators.short.candidates import Candidates
    from rocfuse.estimators.short.ladder import Ladder
    from rocfuse.estimators.training import careful_threads

    with careful_threads():
        candidates = Candidates.of(full.sides.exact)
        ladder = Ladder(candidates, max_terms, *_planned_rates(full, aim, confidence))
    ranking = ladder.ranking()
    counts = candidates.counts.recoded(ranking.encoding)
    method = f"a search for at most {counted(max_terms, 'condition')}"
    rungs = Thresholder(full.sides, counts, Estimate(ranking.scorer, method))
    cut = rungs.cut(aim, confidence, randomize=False)
    decision, text = ladder.chosen(None if cut.score is None else int(cut.score) + (not cut.gamma))
    return rungs.written(decision, text, aim, cut)


def _planned_rates(full: Thresholder, aim: Aim, confidence: float | None) -> tuple[float, float]:
    """Where to aim the search. It uses the number of held-out rows, and nothing in them."""

    def with_margin(errors: float, positives: bool) -> float:
        if confidence is None or (held := full.held_sweep) is None:
            return errors
        cases = held.positives if positives else held.negatives
        return 0.9 * (allowed_errors(cases, errors, confidence) + 1) / (cases + 1)

    if aim.max_fpr is not None:
        return with_margin(aim.max_fpr, positives=False), 0
    if aim.min_tpr is not None:
        aim = replace(aim, min_tpr=1 - with_margin(1 - aim.min_tpr, positives=True))
    return measured_cut(full.fitting_sweep(), aim, randomize=False).fpr, aim.min_tpr or 0


def beside_full(record: Record, full: Cut) -> Record:
    """The record, with a note of what it gives up."""
    lost, added = 100 * (full.tpr - record.tpr), 100 * (record.fpr - full.fpr)
    verdict = f"gives up {lost:.1f} points of detection" if lost > 0 else "gives up no detection"
    if record.aim and record.aim.max_fpr is None and added > 0:
        verdict += f", and adds {added:.1f} points of false alarms"
    note = (
        f"The full rule detects {percent(full.tpr)} at {percent(full.fpr)} on those rows, so this "
        f"one {verdict}."
    )
    return replace(record, notes=(note, *record.notes))
