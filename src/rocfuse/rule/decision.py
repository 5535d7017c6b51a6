"""A ranking with a threshold: all that it takes to give a verdict."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from rocfuse.certificate.thresholds import Cut
from rocfuse.common.arrays import Array
from rocfuse.common.documents import Document, require
from rocfuse.scorers.program import Program, Staircase
from rocfuse.scorers.ranking import FLOOR, Ranking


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
        if cut.gamma == 1:
            return cls(ranking, ((score, 1.0),))
        if cut.gamma == 0:
            return cls(ranking, ((score + 1, 1.0),))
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

    def program(self) -> Program:
        """The steps that give `probability` from a row's cells, for the exports."""
        starts = [start for start, _ in self.steps if start > FLOOR]  # every row reaches FLOOR
        levels, score = self.ranking.lowered(starts)
        chances = self.probability_of(np.array([FLOOR, *starts]))
        if self.randomized:
            return Program(levels, Staircase(score, starts, chances.tolist()), "alarm_probability")
        return Program(levels, Staircase(score, starts, chances.astype(int).tolist()), "alarm")

    def to_json(self) -> Document:
        return {"steps": [list(step) for step in self.steps], **self.ranking.to_json()}

    @classmethod
    def from_json(cls, entry: Document) -> Decision:
        steps = tuple((int(score), float(chance)) for score, chance in entry["steps"])
        require(list(steps) == sorted(steps) and all(0 <= p <= 1 for _, p in steps), "steps")
        return cls(Ranking.from_json(entry), steps)


def draws_by_id(ids: Iterable[str], seed: int) -> Array:
    """A uniform number for each case that is the same in any order or batch."""
    digests = b"".join(hashlib.sha256(f"{seed}:{case}".encode()).digest()[:8] for case in ids)
    return np.asarray((np.frombuffer(digests, ">u8") >> 11) / 2**53)
