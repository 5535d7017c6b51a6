"""From one score for each row to its curve or area, without ever sorting indices.

Sorting values is vectorised and several times faster than `argsort`. So all scores are sorted
together, the rarer class's scores are sorted apart, and the one is looked up in the other.
"""

import numpy as np

from rocfuse.common.arrays import Array, run_starts, running_total
from rocfuse.common.jobs import WORTH_THREADS, blocks, each, shares
from rocfuse.curve.sweep import Sweep


def sweep_of_rows(positive: Array, score: Array) -> Sweep:
    """Higher is more suspicious. There must be no NaN."""
    every, hits = _sorted_with(score, positive)
    starts = run_starts(every)
    values = every if len(starts) == len(every) else every[starts]
    tp = running_total(np.bincount(_places(values, hits), minlength=len(values))[::-1])
    fp = np.zeros_like(tp)
    np.subtract(len(every), starts[::-1], out=fp[1:])
    fp -= tp
    return Sweep(values[::-1], fp, tp)


def turned(sweep: Sweep) -> Sweep:
    """The same scores from the other end. A NaN that was ranked last stays last."""
    order = np.arange(len(sweep.scores))[::-1]
    if sweep.scores[-1] != sweep.scores[-1]:
        order = np.roll(order, -1)
    return sweep.in_order(order)


def pairs_won(positive: Array, score: Array) -> tuple[int, int] | None:
    """Twice the pairs that a positive wins, a tie being half; and twice all pairs. None if NaN."""
    positives = int(np.count_nonzero(positive))
    pairs = 2 * positives * (len(score) - positives)
    if (ranks := _ranks_by_last_bit(positive, score)) is not None:
        return 2 * ranks - positives * (positives - 1), pairs
    rare = positive if 2 * positives <= len(score) else ~positive
    every, asked = _sorted_with(score, rare)
    if every[-1] != every[-1]:  # NaN sorts last
        return None
    below = each(lambda part: _twice_below(every, asked[part]), shares(len(asked)), len(score))
    won = sum(below) - len(asked) ** 2  # less the pairs within the rare class
    return (won if rare is positive else pairs - won), pairs


def _ranks_by_last_bit(positive: Array, score: Array) -> int | None:
    """The sum of the positives' ranks, from one sort of doubles that carry their label as last bit.

    That keeps the order unless two classes meet within that bit. Then, and for infinities and
    NaN, this gives None, so the result is always exact.
    """
    if score.dtype != np.float64 or len(score) < WORTH_THREADS:
        return None
    glimpse = score[:: max(1, len(score) // 20_000)]
    if len(np.unique(glimpse)) < len(glimpse):
        return None
    one = np.uint64(1)
    keys = np.empty(len(score), np.uint64)
    parts = blocks(len(score), 1 << 16)
    for rows in parts:  # too brief for threads, which would only queue for the interpreter
        np.bitwise_and(score[rows].view(np.uint64), ~one, out=keys[rows])
        keys[rows] |= positive[rows]
    ordered = keys.view(np.float64)
    each(np.ndarray.sort, _partitioned(ordered), len(score))
    if not np.isfinite(ordered[[0, -1]]).all():
        return None
    total = 0
    for rows in parts:
        own = keys[rows.start : rows.stop + 1]
        bare = (own & ~one).view(np.float64)
        label = (own.astype(np.uint8) & 1).view(bool)
        if ((bare[1:] == bare[:-1]) & (label[1:] != label[:-1])).any():
            return None
        places = np.flatnonzero(label[: rows.stop - rows.start])
        total += int(places.sum()) + rows.start * len(places)
    return total


def _partitioned(values: Array) -> list[Array]:
    """A part for each thread, arranged in place so that sorting each part sorts the whole."""
    parts = [values]
    while 2 * len(parts) <= len(shares(len(values))):
        for part in parts:
            part.partition(len(part) // 2)
        parts = [half for part in parts for half in np.split(part, [len(part) // 2])]
    return parts


def _sorted_with(score: Array, chosen: Array) -> tuple[Array, Array]:
    """All the scores in order, and the chosen rows' scores in order."""
    every = score.copy()
    some = score.take(np.flatnonzero(chosen))
    each(np.ndarray.sort, [*_partitioned(every), some], len(score))
    return every, some


def _places(ordered: Array, asked: Array) -> Array:
    """Where sorted values first stand in `ordered`. Searching stretch by stretch stays in cache."""
    parts = blocks(len(asked), 1024)
    edges = [*np.searchsorted(ordered, asked[::1024]).tolist(), len(ordered)]
    places = np.empty(len(asked), np.intp)
    for part, low, high in zip(parts, edges, edges[1:], strict=False):
        places[part] = low + ordered[low:high].searchsorted(asked[part])
    return places


def _twice_below(every: Array, asked: Array) -> int:
    """Twice the values below each asked one, plus those equal to it, of which it is one itself."""
    below = _places(every, asked)
    tied = np.flatnonzero(every.take(below + 1, mode="clip") == asked)
    others = np.searchsorted(every, asked[tied], "right") - below[tied] - 1
    return 2 * int(below.sum()) + len(asked) + int(others.sum())
