"""Rules that trade some detection for size. Each is found on the fitting rows alone."""

from __future__ import annotations

from dataclasses import replace

from rocfuse.api.thresholding import Thresholder
from rocfuse.certificate.thresholds import Cut
from rocfuse.common.errors import RocfuseError, option
from rocfuse.common.wording import percent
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
    return 30 * ranking.scorer.cost + 70 * sum(ranking.encoding.sizes) < 900_000


def beside_full(record: Record, full: Cut) -> Record:
    """The record, with a note of what it gives up."""
    lost = 100 * (full.tpr - record.tpr)
    verdict = f"gives up {lost:.1f} points of" if lost > 0 else "gives up no"
    note = (
        f"The full rule detects {percent(full.tpr)} at {percent(full.fpr)} on those rows, so this "
        f"one {verdict} detection."
    )
    return replace(record, notes=(note, *record.notes))
