"""Finding a detector's levels: exactly while counting, then coarsely from the fitting rows."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.errors import RocfuseError, option
from rocfuse.common.wording import quoted
from rocfuse.encoding.column import VERDICT_WORDS, Column
from rocfuse.encoding.detector import FEW_LEVELS, Detector

MAX_BINS = 250
MAX_WORDS = 1000
_BODY = np.linspace(0, 1, 171)[1:-1]
_TAIL = np.geomspace(2e-5, 0.05, 39)


def observe(name: str, column: Column) -> tuple[Detector, Array]:
    """A level for every distinct value, and each cell's level."""
    numbers = column.numbers
    if numbers.dtype.kind == "b":
        return Detector(name, np.array([0.0, 1.0])), numbers.view(np.uint8)
    detector = Detector(
        name,
        values=_distinct_numbers(numbers),
        words=tuple(sorted(column.words)),
        has_missing=bool(column.missing().any()),
    )
    return detector, detector.encode(column)


def _distinct_numbers(numbers: Array) -> Array:
    if numbers.dtype.kind != "f" and len(numbers):
        low = int(numbers.min())
        high = int(numbers.max())
        if high - low <= 1:
            return np.unique(np.array([low, high], float))
    values = np.unique(np.unique(numbers).astype(float))
    return np.asarray(values[~np.isnan(values)] + 0.0)  # adding zero turns -0 into 0


def observe_binned(frozen: Detector, column: Column) -> tuple[Detector, Array]:
    """Like `observe`, but a score keeps the bins that it was given."""
    if frozen.bins is None:
        return observe(frozen.name, column)
    detector = replace(
        frozen, words=tuple(sorted(column.words)), has_missing=bool(column.missing().any())
    )
    return detector, detector.encode(column)


def union(parts: Sequence[Detector]) -> Detector:
    """The levels of several counts of one detector."""
    first = parts[0]
    words = tuple(sorted({word for part in parts for word in part.words}))
    has_missing = any(part.has_missing for part in parts)
    if all(part.bins is None for part in parts):
        values = np.unique(np.concatenate([part.values for part in parts]))
        return Detector(first.name, values, words, has_missing)
    if any(part.bins is None or not np.array_equal(part.cuts, first.cuts) for part in parts):
        raise RocfuseError(
            f"These counts cut {quoted(first.name)} into different bins, so they cannot be added. "
            f"Count every part with the same {option('encoding')}."
        )
    return replace(first, words=words, has_missing=has_missing)


def check_bins_fit(wanted: Iterable[Detector], counted: Iterable[Detector]) -> None:
    """Binned counts can be scored only by a ranking that cuts between their bins."""
    given = {detector.name: detector.bins for detector in counted}
    for detector in wanted:
        bins = given[detector.name]
        if bins is not None and not np.isin(detector.cuts, bins).all():
            raise RocfuseError(
                f"These counts cut {quoted(detector.name)} into other bins than the ranking does. "
                f"Count the rows again with its own {option('encoding')}."
            )


def settled(detector: Detector, cases: Array) -> Detector:
    """Only the levels that occur, with yes/no words as 1/0: one form for every spelling."""
    used = cases > 0
    numbers = len(detector.values)
    words = tuple(w for w, seen in zip(detector.words, used[numbers:], strict=False) if seen)
    has_missing = bool(used[detector.missing_level :].any())
    if detector.bins is not None:
        return replace(detector, words=words, has_missing=has_missing)
    values = detector.values[used[:numbers]]
    if words and VERDICT_WORDS.keys() >= set(words) and np.isin(values, (0, 1)).all():
        values = np.union1d(values, [float(VERDICT_WORDS[word]) for word in words])
        words = ()
    return Detector(detector.name, values, words, has_missing)


def fitted(detector: Detector, cases: Array) -> Detector:
    """The levels that a rule will keep. `cases` holds each level's negatives and positives."""
    kept = settled(detector, cases.sum(axis=0))
    if len(kept.words) > MAX_WORDS:
        raise RocfuseError(
            f"Column {quoted(detector.name)} has {len(kept.words):,} different words, and the "
            f"limit is {MAX_WORDS:,}. Group the rare ones, or drop it with {option('exclude')}."
        )
    if kept.bins is None and len(kept.values) <= FEW_LEVELS:
        return kept
    occupied = np.flatnonzero(cases[:, : len(detector.values)].any(axis=0))
    if not len(occupied):
        return Detector(kept.name, np.empty(0), kept.words, kept.has_missing)
    firsts = _bin_starts(cases[:, occupied])
    middles = (np.r_[0, firsts] + np.r_[firsts, len(occupied)] - 1) // 2
    values = detector.values[occupied]
    if detector.bins is not None:
        return replace(kept, values=values[middles], bins=detector.bins[occupied[firsts] - 1])
    bins = np.array(list(map(round_between, values[firsts - 1].tolist(), values[firsts].tolist())))
    return replace(kept, values=values[middles], bins=bins, cut_goes_up=True)


def coarser(detector: Detector, cases: Array, most: int) -> Detector:
    """A fitted detector with at most so many bins or words. A rare word then counts as missing."""
    numbers = len(detector.values)
    if len(detector.words) > most:
        common = np.argsort(-cases.sum(axis=0)[numbers : detector.missing_level], kind="stable")
        words = tuple(sorted(detector.words[place] for place in common[:most]))
        detector = replace(detector, words=words, has_missing=True)
    if detector.bins is None or numbers <= most:
        return detector
    firsts = np.linspace(0, numbers, most + 1).round().astype(int)
    values = detector.values[(firsts[:-1] + firsts[1:] - 1) // 2]
    return replace(detector, values=values, bins=detector.bins[firsts[1:-1] - 1])


def _bin_starts(cases: Array) -> Array:
    """Even quantiles of both classes, and ever finer ones in both tails of the negatives."""
    values = cases.shape[1]
    if values <= MAX_BINS:
        return np.arange(1, values)
    below = np.cumsum(cases, axis=1) / np.maximum(cases.sum(axis=1, keepdims=True), 1)
    body = np.searchsorted(below.mean(axis=0), _BODY * below.mean(axis=0)[-1]) + 1
    low = np.searchsorted(below[0], _TAIL)
    high = np.searchsorted(below[0], 1 - _TAIL) + 1
    starts = np.unique(np.r_[body, low, high])
    return np.asarray(starts[(starts > 0) & (starts < values)])


def round_between(low: float, high: float) -> float:
    """A short decimal above `low` and up to `high`, so that cuts are easy to read."""
    gap = high - low
    if not math.isfinite(gap):
        return high
    middle = low + gap / 2
    coarse = -math.floor(math.log10(gap)) - 1
    for places in range(max(coarse, -307), coarse + 4):
        cut = round(middle, places)
        if low < cut <= high and abs(cut - middle) <= gap * 0.3:
            return cut + 0.0
    return high
