"""What every estimator takes and gives."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Protocol

from rocfuse.counts.patterns import PatternCounts
from rocfuse.curve.sweep import Sweep
from rocfuse.scorers.ranking import Ranking
from rocfuse.scorers.scorer import Scorer
from rocfuse.scorers.stand_ins import choose_stand_ins


@dataclass(frozen=True, eq=False)
class Estimate:
    scorer: Scorer
    method: str
    """What was done, in words for the user."""
    out_of_fold: Sweep | None = None
    """The fitting cases, each scored by a model that did not see it."""

    def ranking(self, counts: PatternCounts) -> Ranking:
        return Ranking(counts.encoding, self.scorer, partial(choose_stand_ins, self.scorer, counts))


class Estimator(Protocol):
    def __call__(self, counts: PatternCounts, seed: int) -> Estimate: ...
