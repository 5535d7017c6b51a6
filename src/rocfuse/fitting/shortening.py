"""Rules that trade some detection for size. Each is found on the fitting rows alone."""

from collections.abc import Callable
from dataclasses import replace

from rocfuse.certificate.aim import Aim
from rocfuse.certificate.thresholds import Cut
from rocfuse.common.errors import RocfuseError, option
from rocfuse.common.wording import counted, percent
from rocfuse.estimators.estimate import Estimate
from rocfuse.fitting.fitted import Fit
from rocfuse.rule.decision import Decision
from rocfuse.rule.record import Record


def compacted(full: Fit, small_enough: Callable[[Decision], bool]) -> Fit:
    """The full ranking if it is small enough, or else the largest refit that is."""
    if small_enough(Decision(full.ranking, ())):
        return full
    from rocfuse.estimators.compact import compact_estimate

    sides = full.sides
    for shrink in () if sides.known else (1, 2, 8, 32):
        smaller = Fit(sides, *compact_estimate(sides.fitting, sides.seed, shrink))
        if small_enough(Decision(smaller.ranking, ())):
            return smaller
    raise RocfuseError(f"No compact rule fits in SQL. Use fewer {option('detectors')}.")


def shortened(full: Fit, aim: Aim, confidence: float | None, max_terms: int) -> Record:
    """An OR of ANDs with at most so many conditions in all."""
    from rocfuse.estimators.short.candidates import Candidates
    from rocfuse.estimators.short.ladder import Ladder
    from rocfuse.estimators.training import careful_threads

    certifying = None if confidence is None else full.held_sweep
    target = aim.search_target(full.fitting_sweep(), certifying, confidence or 0)
    with careful_threads():
        candidates = Candidates.of(full.sides.exact)
        ladder = Ladder(candidates, max_terms, *target)
    ranking = ladder.ranking()
    method = f"a search for at most {counted(max_terms, 'condition')}"
    counts = candidates.counts.recoded(ranking.encoding)
    rungs = Fit(full.sides, counts, Estimate(ranking.scorer, method))
    cut = rungs.cut(aim, confidence, randomize=False)
    lowest = None
    if cut.score is not None:
        lowest = int(cut.score) if cut.gamma else int(cut.score) + 1
    decision, text = ladder.chosen(lowest)
    return rungs.written(decision, text, aim, cut)


def beside_full(record: Record, full: Cut) -> Record:
    """The record, with a note of what it gives up."""
    lost = 100 * (full.tpr - record.tpr)
    added = 100 * (record.fpr - full.fpr)
    verdict = f"gives up {lost:.1f} points of detection" if lost > 0 else "gives up no detection"
    if record.aim and record.aim.budget is None and added > 0:
        verdict += f", and adds {added:.1f} points of false alarms"
    note = (
        f"The full rule detects {percent(full.tpr)} at {percent(full.fpr)} on those rows, so this "
        f"one {verdict}."
    )
    return replace(record, notes=(note, *record.notes))
