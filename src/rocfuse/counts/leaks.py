"""Columns that give the label away."""

from __future__ import annotations

import math

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.errors import option, warn
from rocfuse.common.wording import quoted
from rocfuse.counts.patterns import PatternCounts
from rocfuse.encoding.detector import Detector

BY_CHANCE = 1e-6


def warn_of_leaks(counts: PatternCounts) -> None:
    for index in np.flatnonzero(_could_leak(counts)):
        detector = counts.encoding.detectors[index]
        cases = np.array(
            [np.bincount(counts.levels[index], side, detector.size) for side in counts.cases]
        )
        if fault := _equals_label(detector, cases) or _gaps_tell(detector, cases):
            warn(
                f"Column {quoted(detector.name)} looks like a leak: {fault}. If it will not behave "
                f"so on new cases, drop it with {option('exclude', detector.name)}."
            )


def _could_leak(counts: PatternCounts) -> Array:
    """A cheap first look, which clears nearly every column of a large table."""
    step = max(1, len(counts) // 2000)
    levels = counts.encoding.layout.unpack(counts.keys[::step])
    negative, positive = counts.cases[:, ::step] > 0
    apart = [not np.intersect1d(row[negative], row[positive]).size for row in levels]
    return np.asarray(np.logical_or(apart, [d.has_missing for d in counts.encoding]))


def _equals_label(detector: Detector, cases: Array) -> str | None:
    """A voter who saw a few cases and got them all right is not meant."""
    given = cases[:, : detector.missing_level]
    if detector.missing_level != 2 or given.sum() < max(10, cases.sum() / 2):
        return None
    one_to_one = (
        np.count_nonzero(given) == 2 and given.any(axis=0).all() and given.any(axis=1).all()
    )
    return "it equals the label, or its opposite" if one_to_one else None


def _gaps_tell(detector: Detector, cases: Array) -> str | None:
    """A rule that votes one way or abstains is not meant: its silence is its other verdict."""
    if not detector.has_missing:
        return None
    empty = cases[:, -1]
    totals = cases.sum(axis=1)
    side = int(empty.argmax())
    other = 1 - side
    if empty[other] > 0.01 * empty.sum():
        return None
    log_chance = empty[side] * math.log(totals[side] / totals.sum())
    exactly = empty[side] == totals[side] and not empty[other]
    if log_chance > math.log(BY_CHANCE) or (detector.missing_level < 2 and not exactly):
        return None
    if empty[other] / totals[other] > 0.05 * empty[side] / totals[side]:
        return None
    return (
        f"its being empty gives the label away ({empty[side]:,.0f} of the {empty.sum():,.0f} "
        f"fitting rows where it is empty are {'positive' if side else 'negative'})"
    )
