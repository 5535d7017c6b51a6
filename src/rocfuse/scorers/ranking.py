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
from rocfuse.scorers.scorer import Additive, Lookup, Scorer, Term
from rocfuse.scorers.trees import Trees

FLOOR = -(2**52)  # below every real score, and still exact as a float
NO_SAFE_LEVEL = -1

_TERMS: dict[str, Callable[[Document, Encoding], Term]] = {
    "additive": Additive.from_json,
    "formula": Formula.from_json,
    "trees": Trees.from_json,
}


@dataclass(frozen=True, eq=False)
class Ranking:
    encoding: Encoding
    scorer: Scorer
    find_stand_ins: Callable[[], Sequence[int]]
    """Called at most once, because finding them is slow and most scoring needs none."""

    @cached_property
    def stand_ins(self) -> tuple[int, ...]:
        """The level that each detector takes when it is missing for the first time.

        With `NO_SAFE_LEVEL`, any level would raise false alarms, and the row scores `FLOOR`.
        """
        return tuple(self.find_stand_ins())

    def __reduce__(self) -> tuple[Callable[[Document], Ranking], tuple[Document]]:
        return Ranking.from_json, (self.to_json(),)

    def score(self, levels: Sequence[Array] | Array) -> Array:
        """Integer scores for one array of levels per detector."""
        known, held_back = self._with_stand_ins(levels)
        keys = self.encoding.layout.pack(known)
        if self.encoding.layout.bits <= DENSE.bit_length() or self.scorer.cost > 1000:
            patterns, place = distinct(keys)
            scores = self.scorer.score(patterns, self.encoding).take(place)
        else:
            scores = self.scorer.score(keys, self.encoding)
        return scores if held_back is None else np.where(held_back, FLOOR, scores)

    def _with_stand_ins(self, levels: Sequence[Array] | Array) -> tuple[list[Array], Array | None]:
        known, held_back = list(levels), None
        for index, detector in enumerate(self.encoding):
            if detector.has_missing or known[index].max(initial=0) < detector.size:
                continue
            missing, stand_in = known[index] == detector.size, self.stand_ins[index]
            known[index] = np.where(missing, max(stand_in, 0), known[index])
            if stand_in == NO_SAFE_LEVEL:
                held_back = missing if held_back is None else held_back | missing
        return known, held_back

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
            "stand_ins": list(self.stand_ins),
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
        stand_ins = [int(level) for level in entry["stand_ins"]]
        pairs = zip(stand_ins, encoding.sizes, strict=True)
        require(all(NO_SAFE_LEVEL <= level < size for level, size in pairs), "stand-ins")
        require(int(entry["scale"]) > 0, "scale")
        scorer = Scorer(int(entry["scale"]), int(entry["base"]), terms, lookup)
        return cls(encoding, scorer, stand_ins.copy)
