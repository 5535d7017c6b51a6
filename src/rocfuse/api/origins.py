"""What a curve was drawn from, which is what turns one of its points into a rule."""

from __future__ import annotations

from dataclasses import dataclass

from rocfuse.common.arrays import Array
from rocfuse.counts.labelling import Labelling
from rocfuse.counts.patterns import PatternCounts
from rocfuse.scorers.ranking import Ranking


@dataclass(frozen=True, eq=False)
class RankedRows:
    """Rows scored by a combination."""

    ranking: Ranking
    counts: PatternCounts
    rows: str
    labelling: Labelling
    method: str

    def thresholds(self, scores: Array) -> Array:
        return scores / self.ranking.scorer.scale
