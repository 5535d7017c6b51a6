"""An encoding with its scorer: the frozen order of all possible rows, those with gaps included.

A detector that never failed before may give no answer. With few patterns, the row then scores the
lowest that any value there would give. Otherwise the detector takes its quietest level. Where
detectors interact, even that can lift some negatives, so the row also loses just enough points
that no usual budget gets more false alarms than before.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.documents import Document, require
from rocfuse.counts.patterns import PatternCounts
from rocfuse.curve.sweep import Sweep
from rocfuse.encoding.encoding import Encoding
from rocfuse.encoding.keys import DENSE, distinct
from rocfuse.scorers.program import Constant, Level, Operation, Patterns, Step, Sum
from rocfuse.scorers.scorer import Additive, Formula, Lookup, Scorer, Term, Trees

FLOOR = -(2**52)  # below every real score, and still exact as a float

_TERMS: dict[str, Callable[[Document, Encoding], Term]] = {
    "additive": Additive.from_json,
    "formula": Formula.from_json,
    "trees": Trees.from_json,
}
MOST_PATTERNS = 3**8  # gaps included; saved rules rely on it, so it may only grow
MOST_AXES = 64  # NumPy's limit, which dead detectors could pass
TRIAL_ROWS = 40_000  # over all detectors and levels
RANKED_NEGATIVES = 10_000
TRIED_LEVELS = 4  # up to this many, every level is tried
WIDEST_BUDGET = 0.3
STEPS_IN_A_NAT = 8  # coarse handicaps let exports list many patterns under one score


class StandIn(NamedTuple):
    """For a detector that is missing for the first time: its level, and what the row loses."""

    level: int
    handicap: int = 0


@dataclass(frozen=True, eq=False)
class Ranking:
    encoding: Encoding
    scorer: Scorer
    find_stand_ins: Callable[[], Sequence[StandIn] | None]
    """Called at most once, because finding them is slow and most scoring needs none."""

    @cached_property
    def stand_ins(self) -> Sequence[StandIn] | None:
        """None if a detector that is missing for the first time counts at its worst case."""
        return self.find_stand_ins()

    @cached_property
    def _spelled_out(self) -> tuple[Ranking, Sequence[StandIn]]:
        """The same order of rows, as a ranking whose stand-ins cover every gap."""
        if self.stand_ins is not None:
            return self, self.stand_ins
        unused = [StandIn(0)] * len(self.encoding)
        scorer = _worst_case(self.scorer, self.encoding)
        return Ranking(with_gaps(self.encoding), scorer, unused.copy), unused

    def __reduce__(self) -> tuple[Callable[[Document], Ranking], tuple[Document]]:
        return Ranking.from_json, (self.to_json(),)

    def score(self, levels: Sequence[Array] | Array) -> Array:
        """Integer scores for one array of levels per detector."""
        gaps = [
            index
            for index, detector in enumerate(self.encoding)
            if not detector.has_missing and levels[index].max(initial=0) >= detector.size
        ]
        if not gaps:
            return self._score_known(levels)
        if self.stand_ins is None:
            return self._spelled_out[0].score(levels)
        known = list(levels)
        lost = np.zeros(len(levels[0]), np.int64)
        for index in gaps:
            missing = known[index] == self.encoding.sizes[index]
            stand_in = self.stand_ins[index]
            known[index] = np.where(missing, stand_in.level, known[index])
            lost += np.where(missing, stand_in.handicap, 0)
        return np.asarray(np.maximum(self._score_known(known) - lost, FLOOR))

    def _score_known(self, levels: Sequence[Array] | Array) -> Array:
        keys = self.encoding.layout.pack(levels)
        if self.encoding.layout.bits <= DENSE.bit_length() or self.scorer.cost > 1000:
            patterns, place = distinct(keys)
            return self.scorer.score(patterns, self.encoding).take(place)
        return self.scorer.score(keys, self.encoding)

    def score_entries(self, counts: PatternCounts) -> Array:
        if counts.encoding is self.encoding:
            return self.scorer.score(counts.keys, self.encoding)
        return self.score(self.encoding.translate(counts.encoding, counts.levels))

    def sweep(self, counts: PatternCounts) -> Sweep:
        return Sweep.of_masses(self.score_entries(counts), *counts.rate_mass)

    def lowered(self, thresholds: list[int]) -> tuple[tuple[Step, ...], Step]:
        """Each detector's level, and a score that reaches the same thresholds as the row's own.

        The thresholds must be above `FLOOR`.
        """
        ranking, stand_ins = self._spelled_out
        levels: list[Step] = []
        losses: dict[Step, int] = {}
        zero = Constant(0)
        for detector, stand_in in zip(ranking.encoding, stand_ins, strict=True):
            if detector.has_missing:
                levels.append(Level.of(detector, missing=detector.missing_level))
            elif not stand_in.handicap:
                levels.append(Level.of(detector, missing=stand_in.level))
            else:
                found = Level.of(detector, missing=-1)
                levels.append(Operation("iflt", (found, zero, Constant(stand_in.level), found)))
                loss = Operation("iflt", (found, zero, Constant(stand_in.handicap), zero))
                losses[loss] = stand_in.handicap
        score = ranking.lowered_known(tuple(levels), thresholds, list(losses.values()))
        if losses:
            score = Operation("sub", (score, Sum(tuple(losses))))
        return tuple(levels), score

    def lowered_known(
        self, levels: tuple[Step, ...], thresholds: list[int], handicaps: list[int]
    ) -> Step:
        """Lists the fewest patterns, under the fewest scores, that leave every verdict as it is."""
        scorer = self.scorer
        unlisted = Sum((Constant(int(scorer.base)), *(t.lowered(levels) for t in scorer.terms)))
        if scorer.lookup is None:
            return unlisted
        keys = scorer.lookup.keys
        scores = scorer.lookup.scores
        own = _margins(scores, thresholds, handicaps)
        differs = np.zeros(len(keys), bool)
        if thresholds:
            differs = own != _margins(scorer.unlisted(keys, self.encoding), thresholds, handicaps)
        _, first, alike = np.unique(own[differs], return_index=True, return_inverse=True)
        return Patterns(
            levels=levels,
            sizes=self.encoding.sizes,
            listed=self.encoding.layout.unpack(keys[differs]).T,
            values=scores[differs][first][alike],
            otherwise=unlisted,
            most=len(keys),
        )

    def to_json(self) -> Document:
        scorer = self.scorer
        lookup = None
        if scorer.lookup is not None:
            patterns = self.encoding.layout.to_text(scorer.lookup.keys)
            lookup = {"patterns": patterns, "scores": scorer.lookup.scores.tolist()}
        return {
            "encoding": self.encoding.to_json(),
            "stand_ins": self.stand_ins and list(map(list, self.stand_ins)),
            "scale": scorer.scale,
            "base": scorer.base,
            "terms": [term.to_json() for term in scorer.terms],
            "lookup": lookup,
        }

    @classmethod
    def from_json(cls, entry: Document) -> Ranking:
        encoding = Encoding.from_json(entry["encoding"])
        lookup = None
        if entry["lookup"] is not None:
            keys = encoding.layout.from_text(entry["lookup"]["patterns"])
            lookup = Lookup(keys, np.array(entry["lookup"]["scores"], np.int64))
            require(lookup.scores.shape == (len(keys),), "lookup")
        terms = tuple(_TERMS[term["type"]](term, encoding) for term in entry["terms"])
        stand_ins = _stand_ins_from_json(entry["stand_ins"], encoding)
        require(int(entry["scale"]) > 0, "scale")
        scorer = Scorer(int(entry["scale"]), base=int(entry["base"]), terms=terms, lookup=lookup)
        return cls(encoding, scorer, lambda: stand_ins)


def _margins(scores: Array, thresholds: list[int], handicaps: list[int]) -> Array:
    """Equal just where two scores reach the same thresholds, whichever handicaps they lose."""
    unit = math.gcd(*handicaps) or 1
    margins = (scores - np.array(thresholds)[:, None]) // unit
    # Each threshold's margin grows with the score, so equal sums mean equal parts.
    return np.asarray(margins.clip(-1, sum(handicaps) // unit).sum(axis=0))


def _stand_ins_from_json(
    entries: list[list[int]] | None, encoding: Encoding
) -> list[StandIn] | None:
    if entries is None:
        require(_can_list_gaps(encoding), "stand-ins")
        return None
    stand_ins = [StandIn(int(level), int(handicap)) for level, handicap in entries]
    pairs = zip(stand_ins, encoding.sizes, strict=True)
    require(all(0 <= s.level < n and 0 <= s.handicap <= -FLOOR for s, n in pairs), "stand-ins")
    return stand_ins


def with_gaps(encoding: Encoding) -> Encoding:
    return Encoding(replace(detector, has_missing=True) for detector in encoding)


def _can_list_gaps(encoding: Encoding) -> bool:
    return len(encoding) <= MOST_AXES and with_gaps(encoding).space <= MOST_PATTERNS


def _worst_case(scorer: Scorer, encoding: Encoding) -> Scorer:
    """Lists every pattern of `with_gaps(encoding)`."""
    keys = encoding.layout.pack(encoding.every_pattern())
    scores = scorer.score(keys, encoding).reshape(encoding.sizes)
    for axis, detector in enumerate(encoding):
        if not detector.has_missing:
            scores = np.concatenate([scores, scores.min(axis, keepdims=True)], axis)
    wider = with_gaps(encoding)
    keys, place = distinct(wider.layout.pack(wider.every_pattern()))
    return Scorer(scorer.scale, lookup=Lookup(keys, scores.ravel()[np.argsort(place)]))


def choose_stand_ins(scorer: Scorer, counts: PatternCounts) -> list[StandIn] | None:
    """None if the exact worst case can be listed instead."""
    match scorer:
        case Scorer(lookup=None, terms=[Additive(tables)]):
            return [StandIn(int(table.argmin())) for table in tables]
    if all(detector.has_missing for detector in counts.encoding):
        return [StandIn(0)] * len(counts.encoding)
    return None if _can_list_gaps(counts.encoding) else _by_trial(scorer, counts)


def _by_trial(scorer: Scorer, counts: PatternCounts) -> list[StandIn]:
    totals = counts.level_totals(counts.mass)
    tried = {n: _candidates(totals[n]) for n, d in enumerate(counts.encoding) if not d.has_missing}
    chosen = [StandIn(0)] * len(counts.encoding)
    trials = [(index, level) for index, levels in tried.items() for level in levels]
    rows, own, share = _some_negatives(scorer, counts, max(60, TRIAL_ROWS // len(trials)))
    scores = iter(_trial_scores(scorer, counts, counts.levels[:, rows], trials))
    # Three cases are too few to go by. Known probabilities have no cases, and no noise.
    least = min(0.05, 3 / (counts.totals[0] or np.inf))
    step = max(1, scorer.scale // STEPS_IN_A_NAT)
    for index, levels in tried.items():
        changed = np.array([next(scores) for _ in levels])
        quietest = int(np.argmin([_tail_height(row, share, least) for row in changed]))
        # Trees remember their own rows, which so score lower than any new row would.
        usual = np.maximum(own, changed.min(axis=0))
        lift = _lift(changed[quietest], usual, share, least)
        chosen[index] = StandIn(levels[quietest], handicap=lift + -lift % step)  # rounded up
    return chosen


def _candidates(totals: Array) -> list[int]:
    """The least and most suspicious level on its own, and a typical one: any may be quietest."""
    pooled = totals.sum(axis=0)
    if len(pooled) <= TRIED_LEVELS:
        return list(range(len(pooled)))
    window = np.ones(len(pooled) // 10 * 2 + 1)  # a score's single bins are too noisy
    rate = totals[1].sum() / pooled.sum()
    prior = pooled.sum() / 50
    positives = np.convolve(totals[1], window, "same") + prior * rate
    risk = positives / (np.convolve(pooled, window, "same") + prior)
    typical = np.searchsorted(np.cumsum(totals[0]), totals[0].sum() / 2)
    return sorted({int(risk.argmin()), int(risk.argmax()), int(typical)})


def _some_negatives(scorer: Scorer, counts: PatternCounts, most: int) -> tuple[Array, Array, Array]:
    """Entries, their scores, and the shares that they stand for. The highest are picked densest."""
    rows = np.flatnonzero(counts.mass[0])
    kept, share = _strata(counts.mass[0, rows], RANKED_NEGATIVES, power=1)
    rows = rows[kept]
    scores = scorer.score(counts.keys[rows], counts.encoding)
    order = np.argsort(-scores, kind="stable")
    kept, share = _strata(share[order], most, power=2)
    return rows[order[kept]], scores[order[kept]], share


def _strata(mass: Array, most: int, power: int) -> tuple[Array, Array]:
    """The middle entry of each stratum, and its share. A power above one narrows the first ones."""
    share = mass / mass.sum()
    if len(mass) <= most:
        return np.arange(len(mass)), share
    edges = np.linspace(0, 1, most + 1) ** power
    return np.searchsorted(np.cumsum(share), (edges[:-1] + edges[1:]) / 2), np.diff(edges)


def _trial_scores(
    scorer: Scorer, counts: PatternCounts, levels: Array, trials: list[tuple[int, int]]
) -> Array:
    """For each trial, the rows' scores with one detector held at one level."""
    changed = np.repeat(levels[:, None, :], len(trials), axis=1)
    for trial, (index, level) in enumerate(trials):
        changed[index, trial] = level
    keys = counts.encoding.layout.pack(changed.reshape(len(levels), -1))
    return scorer.score(keys, counts.encoding).reshape(len(trials), levels.shape[1])


def _thresholds(scores: Array, share: Array, budgets: Array) -> Array:
    """The highest score that is reached by each share of the rows."""
    order = np.argsort(-scores)
    place = np.searchsorted(np.cumsum(share[order]), budgets * (1 - 1e-9))
    return np.asarray(scores[order[place]])


def _tail_height(scores: Array, share: Array, least: float) -> float:
    """Thresholds lie among the highest negatives, so only what happens there counts."""
    return float(_thresholds(scores, share, np.geomspace(max(least, 1e-3), WIDEST_BUDGET)).mean())


def _lift(changed: Array, usual: Array, share: Array, least: float) -> int:
    """The most that the change raises the threshold of any budget."""
    budgets = np.cumsum(share[np.argsort(-changed)]).clip(least, WIDEST_BUDGET)
    rise = _thresholds(changed, share, budgets) - _thresholds(usual, share, budgets)
    return max(0, int(rise.max()))
