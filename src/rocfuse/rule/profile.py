"""What the rows behind a rule looked like, so that new rows can be compared with them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.documents import Document, require
from rocfuse.counts.patterns import PatternCounts
from rocfuse.encoding.encoding import Encoding
from rocfuse.rule.decision import Decision
from rocfuse.scorers.scored import Scored, level_counts


@dataclass(frozen=True, eq=False)
class Profile:
    levels: tuple[Array, ...]
    """For each detector, the negatives and positives at each level and at the one past them."""
    alarm_rate: float
    """On the rows that set the threshold."""
    alarm_cases: int
    """How many cases that is worth; 0 for known probabilities."""

    @classmethod
    def of(cls, decision: Decision, scored: Scored, other: PatternCounts | None = None) -> Profile:
        """`scored` holds the rows that set the threshold, and `other` any further ones."""
        counts, levels = scored.counts, scored.levels
        if other is not None:
            levels = list(map(np.add, levels, level_counts(decision.ranking.encoding, other)))
        mass = counts.cases if any(counts.totals) else counts.mass
        # The split may hold out more of one class, so weigh each as the whole table does.
        sizes = mass.sum(axis=1)
        shares = levels[0].sum(axis=1)[sizes > 0]
        shares, alarms = shares / shares.sum(), mass @ decision.probability_of(scored.scores)
        worth = int((sizes[sizes > 0] / shares).min()) if any(counts.totals) else 0
        return cls(tuple(levels), float(shares @ (alarms[sizes > 0] / sizes[sizes > 0])), worth)

    def to_json(self) -> Document:
        levels = [t.tolist() if (t % 1).any() else t.astype(int).tolist() for t in self.levels]
        return {"levels": levels, "alarm_rate": self.alarm_rate, "alarm_cases": self.alarm_cases}

    @classmethod
    def from_json(cls, entry: Document, encoding: Encoding) -> Profile:
        levels = tuple(np.array(totals, float) for totals in entry["levels"])
        require([t.shape for t in levels] == [(2, n + 1) for n in encoding.sizes], "profile")
        return cls(levels, float(entry["alarm_rate"]), int(entry["alarm_cases"]))
