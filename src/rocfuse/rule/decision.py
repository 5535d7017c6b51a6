"""A ranking with a threshold: all that it takes to give a verdict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rocfuse.certificate.thresholds import Cut
from rocfuse.common.arrays import Array
from rocfuse.common.documents import Document, require
from rocfuse.scorers.ranking import Ranking


@dataclass(frozen=True, eq=False)
class Decision:
    ranking: Ranking
    steps: tuple[tuple[int, float], ...]
    """From each score upwards, the probability of an alarm. Below the first it is zero.

    A threshold with its gamma takes two steps; a random mix of two classifiers takes three.
    """

    @classmethod
    def at(cls, ranking: Ranking, cut: Cut) -> Decision:
        if cut.score is None:
            return cls(ranking, ())
        score = int(cut.score.item())
        if cut.gamma in (0, 1):
            return cls(ranking, ((score + 1 - int(cut.gamma), 1.0),))
        return cls(ranking, ((score, cut.gamma), (score + 1, 1.0)))

    @property
    def randomized(self) -> bool:
        return any(0 < probability < 1 for _, probability in self.steps)

    def probability_of(self, scores: Array) -> Array:
        probability = np.zeros(len(scores))
        for start, chance in self.steps:
            np.putmask(probability, scores >= start, chance)
        return probability

    def probability(self, levels: Sequence[Array] | Array) -> Array:
        return self.probability_of(self.ranking.score(levels))

    def to_json(self) -> Document:
        return {"steps": [list(step) for step in self.steps], **self.ranking.to_json()}

    @classmethod
    def from_json(cls, entry: Document) -> Decision:
        steps = tuple((int(score), float(chance)) for score, chance in entry["steps"])
        require(list(steps) == sorted(steps) and all(0 <= p <= 1 for _, p in steps), "steps")
        return cls(Ranking.from_json(entry), steps)
