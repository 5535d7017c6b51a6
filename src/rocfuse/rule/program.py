"""The fewest listed patterns, under the fewest scores, that leave every verdict as it is."""

from __future__ import annotations

import math

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.rule.decision import Decision


def listed_scores(decision: Decision, handicaps: list[int]) -> tuple[Array, Array]:
    """The levels of the patterns for which the terms will not do, and a score for each."""
    encoding, scorer = decision.ranking.encoding, decision.ranking.scorer
    if scorer.lookup is None or not decision.steps:
        return np.zeros((len(encoding), 0)), np.zeros(0)
    keys, scores = scorer.lookup.keys, scorer.lookup.scores
    own = _margins(scores, decision, handicaps)
    differs = own != _margins(scorer.unlisted(keys, encoding), decision, handicaps)
    _, first, alike = np.unique(own[differs], return_index=True, return_inverse=True)
    return encoding.layout.unpack(keys[differs]), scores[differs][first][alike]


def _margins(scores: Array, decision: Decision, handicaps: list[int]) -> Array:
    """Equal just where two scores get the same verdicts, whichever handicaps they lose."""
    unit = math.gcd(*handicaps) or 1
    starts = np.array([start for start, _ in decision.steps])[:, None]
    # Each step's margin grows with the score, so equal sums mean equal parts.
    return np.asarray(((scores - starts) // unit).clip(-1, sum(handicaps) // unit).sum(axis=0))
