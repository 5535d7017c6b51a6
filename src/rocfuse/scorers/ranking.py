"""An encoding with its scorer: the frozen order of all possible rows."""

from __future__ import annotations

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
from rocfuse.scorers.formula import Formula
from rocfuse.scorers.gaps import StandIn, can_list_gaps, with_gaps, worst_case
from rocfuse.scorers.scorer import Additive, Lookup, Scorer, Term
from rocfuse.scorers.trees import Trees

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
    def spelled_out(self) -> tuple[Ranking, Sequence[StandIn]]:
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
            return self.spelled_out[0].score(levels)
        known, lost = list(levels), np.zeros(len(levels[0]), np.int64)
        for index in gaps:
            missing, stand_in = known[index] == self.encoding.sizes[index], self.stand_ins[index]
            known[index] = np.where(missing, stand_in.level, known[index])
            lost += missing * stand_in.handicap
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

    def to_json(self) -> Document:
        scorer, layout = self.scorer, self.encoding.layout
        return {
            "encoding": self.encoding.to_json(),
            "stand_ins": self.stand_ins and list(map(list, self.stand_ins)),
            "scale": scorer.scale,
            "base": scorer.base,
            "terms": [term.to_json() for term in scorer.terms],
            "lookup": scorer.lookup
            and {
                "patterns": layout.to_text(scorer.lookup.keys),
                "scores": scorer.lookup.scores.tolist(),
            },
        }

    @classmethod
    def from_json(cls, entry: Document) -> Ranking:
        encoding, lookup = Encoding.from_json(entry["encoding"]), None
        if entry["lookup"] is not None:
            keys = encoding.layout.from_text(entry["lookup"]["patterns"])
            lookup = Lookup(keys, np.array(entry["lookup"]["scores"], np.int64))
            require(lookup.scores.shape == (len(keys),), "lookup")
        terms = tuple(_TERMS[term["type"]](term, encoding) for term in entry["terms"])
        stand_ins = _stand_ins_from_json(entry["stand_ins"], encoding)
        require(int(entry["scale"]) > 0, "scale")
        scorer = Scorer(int(entry["scale"]), int(entry["base"]), terms, lookup)
        return cls(encoding, scorer, lambda: stand_ins)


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
