"""Decisions that rest on one raw score, or on a random mix of two."""

from __future__ import annotations

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.encoding.detector import Detector
from rocfuse.encoding.encoding import Encoding
from rocfuse.rule.decision import Decision
from rocfuse.scorers.ranking import Ranking, StandIn
from rocfuse.scorers.scorer import Additive, Scorer


def on_score(
    name: str,
    edges: Array,
    chances: Array,
    *,
    lower: bool,
    strictly: bool = False,
    missing: float | None = None,
) -> Decision:
    """A step function of a score, from the most suspicious end.

    `chances[i]` holds as far as `edges[i]`, that edge included unless `strictly`. The last of
    `chances` holds past every edge. `missing` is the chance for an empty cell, if it has one.
    """
    changes = np.flatnonzero(np.diff(chances))
    bins, chances = widened(edges[changes]), chances[np.r_[changes, len(chances) - 1]]
    if not lower:
        bins, chances = bins[::-1], chances[::-1]
    cut_goes_up = lower == strictly
    if not len(bins):
        values = np.zeros(1)
    elif cut_goes_up:
        values = np.concatenate([just_past(bins[:1], downwards=True), bins])
    else:
        values = np.concatenate([bins, just_past(bins[-1:], downwards=False)])
    detector = Detector(name, values, (), missing is not None, bins, cut_goes_up)
    possible, table = np.unique(
        np.r_[chances, [] if missing is None else missing], return_inverse=True
    )
    steps = tuple((score, chance) for score, chance in enumerate(possible.tolist()) if chance)
    return _decision({detector: table}, steps)


def mixed(a: Decision, b: Decision, share_of_b: float) -> Decision:
    """Scott's composite: b's verdict with this probability, and else a's.

    Both are deterministic, and each is on a single score of its own.
    """
    tables = {
        detector: weight * one.probability([np.arange(detector.size)]).astype(np.int64)
        for weight, one in ((1, a), (2, b))
        for detector in one.ranking.encoding
    }
    return _decision(tables, ((1, 1 - share_of_b), (2, share_of_b), (3, 1.0)))


def _decision(tables: dict[Detector, Array], steps: tuple[tuple[int, float], ...]) -> Decision:
    encoding = Encoding(tables)
    scorer = Scorer(1, terms=(Additive(tuple(tables[detector] for detector in encoding)),))
    no_alarm = StandIn(0, 1 + sum(int(table.max()) for table in tables.values()))
    return Decision(Ranking(encoding, scorer, lambda: [no_alarm] * len(encoding)), steps)


def widened(values: Array) -> Array:
    """In the types that a file can hold without loss."""
    wide = {"f": np.float64, "u": np.uint64}.get(values.dtype.kind, np.int64)
    return values.astype(wide)


def just_past(values: Array, *, downwards: bool) -> Array:
    """The neighbouring values of a widened type; the ends of the type stay where they are."""
    if values.dtype.kind == "f":
        return np.asarray(np.nextafter(values, -np.inf if downwards else np.inf))
    limits = np.iinfo(values.dtype)
    room = values > limits.min if downwards else values < limits.max
    return np.asarray(values - room if downwards else values + room)
