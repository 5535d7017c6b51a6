"""An encoding with its scorer: the frozen order of all possible rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.documents import Document, require
from rocfuse.counts.patterns import PatternCounts
from rocfuse.curve.sweep import Sweep
from rocfuse.encoding.encoding import Encoding
from rocfuse.encoding.keys import DENSE, distinct
from rocfuse.scorers.gaps import StandIn, can_list_gaps, with_gaps, worst_case
from rocfuse.scorers.program import Constant, Level, Operation, Patterns, Step, Sum
from rocfuse.scorers.scorer import Additive, Formula, Lookup, Scorer, Term, Trees

FLOOR = -(2**52)  # below every real score, and still exact as a float

_TERMS: dict[str, Callable[[Document, Encoding], Term]] = {
    "additive": Additive.from_json,
    "formula": Formula.from_json,
    "trees": Trees.from_json,
}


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
        scorer = worst_case(self.scorer, self.encoding)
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
        require(can_list_gaps(encoding), "stand-ins")
        return None
    stand_ins = [StandIn(int(level), int(handicap)) for level, handicap in entries]
    pairs = zip(stand_ins, encoding.sizes, strict=True)
    require(all(0 <= s.level < n and 0 <= s.handicap <= -FLOOR for s, n in pairs), "stand-ins")
    return stand_ins
