"""From one score for each row to its curve or area, without ever sorting indices.

Sorting values is vectorised and several times faster than `argsort`. So all scores are sorted
together, the rarer class's scores are sorted apart, and the one is looked up in the other.
"""

from __future__ import annotations

import numpy as np

from rocfuse.common.arrays import Array, run_starts, running_total
from rocfuse.common.parallel import each, shares
from rocfuse.curve.sweep import Sweep


def sweep_of_rows(positive: Array, score: Array) -> Sweep:
    """Higher is more suspicious. There must be no NaN."""

    def ordered(only_positives: bool) -> Array:
        return np.sort(score[positive] if only_positives else score)

    every, hits = each(ordered, (False, True), len(score))
    starts = run_starts(every)
    values = every if len(starts) == len(every) else every[starts]
    tp = running_total(np.bincount(np.searchsorted(values, hits), minlength=len(values))[::-1])
    fp = np.zeros_like(tp)
    np.subtract(len(every), starts[::-1], out=fp[1:])
    fp -= tp
    return Sweep(values[::-1], fp, tp)


def turned(sweep: Sweep) -> Sweep:
    """The same scores from the other end. A NaN that was ranked last stays last."""
    numbers = len(sweep.scores) - int(sweep.scores[-1] != sweep.scores[-1])
    order = np.r_[numbers - 1 : -1 : -1, numbers : len(sweep.scores)]
    fp, tp = (running_total(np.diff(side)[order]) for side in (sweep.fp, sweep.tp))
    return Sweep(sweep.scores[order], fp, tp)


def pairs_won(positive: Array, score: Array) -> tuple[int, int] | None:
    """Twice the pairs that a positive wins, a tie being half; and twice all pairs. None if NaN."""
    positives = int(np.count_nonzero(positive))
    pairs = 2 * positives * (len(score) - positives)
    rare = positive if 2 * positives <= len(score) else ~positive

    def ordered(rows: slice) -> tuple[Array, Array]:
        return np.sort(score[rows]), np.sort(score[rows].take(np.flatnonzero(rare[rows])))

    parts = each(ordered, shares(len(score)), len(score))
    if any(every[-1] != every[-1] for every, _ in parts):  # NaN sorts last
        return None
    asked = [own for _, own in parts]
    ranks = each(lambda part: sum(_twice_below(part[0], own) for own in asked), parts, len(score))
    won = sum(ranks) - sum(map(len, asked)) ** 2  # less the pairs within the rare class
    return (won if rare is positive else pairs - won), pairs


def _twice_below(every: Array, asked: Array) -> int:
    """Twice the values below each asked one, plus those equal to it."""
    through = np.searchsorted(every, asked, "right")
    tied = np.flatnonzero(every.take(through - 1) == asked)
    many = tied[every.take(np.maximum(through[tied] - 2, 0)) == asked[tied]]
    single = np.count_nonzero(through[tied]) - np.count_nonzero(through[many])
    equal = single + int((through[many] - np.searchsorted(every, asked[many])).sum())
    return 2 * int(through.sum()) - int(equal)
