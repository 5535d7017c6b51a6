"""What the rows behind a rule looked like, so that new rows can be compared with them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.documents import Document, require
from rocfuse.counts.patterns import PatternCounts
from rocfuse.encoding.encoding import Encoding
from rocfuse.rule.decision import Decision


@dataclass(frozen=True, eq=False)
class Profile:
    levels: tuple[Array, ...]
    """For each detector, the negatives and positives at each level and at the one past them."""
    alarm_rate: float
    """On the rows that set the threshold."""
    alarm_cases: int
    """How many those were; 0 for known probabilities."""

    @classmethod
    def of(cls, decision: Decision, parts: Sequence[PatternCounts]) -> Profile:
        """The last part holds the rows that set the threshold."""
        encoding, last = decision.ranking.encoding, parts[-1]
        each = [level_counts(encoding, part) for part in parts]
        chance = decision.probability_of(decision.ranking.score_entries(last))
        mass = _cases_or_probabilities(last).sum(axis=0)
        levels = tuple(np.sum(totals, axis=0) for totals in zip(*each, strict=True))
        return cls(levels, float(chance @ mass / mass.sum()), sum(last.totals))

    def to_json(self) -> Document:
        levels = [t.tolist() if (t % 1).any() else t.astype(int).tolist() for t in self.levels]
        return {"levels": levels, "alarm_rate": self.alarm_rate, "alarm_cases": self.alarm_cases}

    @classmethod
    def from_json(cls, entry: Document, encoding: Encoding) -> Profile:
        levels = tuple(np.array(totals, float) for totals in entry["levels"])
        require([t.shape for t in levels] == [(2, n + 1) for n in encoding.sizes], "profile")
        return cls(levels, float(entry["alarm_rate"]), int(entry["alarm_cases"]))


def level_counts(encoding: Encoding, counts: PatternCounts) -> list[Array]:
    both = _cases_or_probabilities(counts).astype(float)
    levels = encoding.translate(counts.encoding, counts.levels)
    return [
        np.array([np.bincount(row, side, size + 1) for side in both])
        for row, size in zip(levels, encoding.sizes, strict=True)
    ]


def _cases_or_probabilities(counts: PatternCounts) -> Array:
    return counts.cases if any(counts.totals) else counts.mass
