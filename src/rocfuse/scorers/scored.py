"""Rows after scoring: all that thresholds, certificates and monitoring need of them."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.counts.fingerprints import Fingerprints
from rocfuse.counts.patterns import PatternCounts
from rocfuse.counts.split import one_case_per_group
from rocfuse.curve.sweep import Sweep
from rocfuse.encoding.column import Column
from rocfuse.encoding.detector import Strangers, Unseen
from rocfuse.encoding.encoding import Encoding
from rocfuse.scorers.ranking import Ranking


@dataclass(frozen=True, eq=False)
class Scored:
    counts: PatternCounts
    """With a "score" tag. Its patterns do not matter, and may have been merged away."""
    levels: list[Array]
    """As `level_counts` gives them."""
    unseen: Unseen = field(default_factory=dict)
    unlabelled: int = 0
    """Rows that were left out."""
    fingerprints: Fingerprints | None = None

    @classmethod
    def of(cls, ranking: Ranking, counts: PatternCounts) -> Scored:
        tagged = counts.with_scores(ranking.score_entries(counts))
        return cls(tagged, level_counts(ranking.encoding, counts))

    @property
    def scores(self) -> Array:
        return self.counts.tags["score"].astype(np.int64, copy=False)

    @property
    def grouped(self) -> bool:
        return "group" in self.counts.tags

    def independent(self, seed: int) -> Scored:
        return replace(self, counts=one_case_per_group(self.counts, seed))

    def rates_per_row(self, alarm: Array) -> tuple[float, float]:
        """The fpr and tpr, from each entry's chance of an alarm."""
        fpr, tpr = (side @ alarm / (side.sum() or math.nan) for side in self.counts.rate_mass)
        return float(fpr), float(tpr)

    def sweep(self) -> Sweep:
        return sweep_of(self.counts)


def sweep_of(counts: PatternCounts) -> Sweep:
    """By their "score" tag."""
    return Sweep.of_masses(counts.tags["score"].astype(np.int64, copy=False), *counts.rate_mass)


def level_counts(encoding: Encoding, counts: PatternCounts) -> list[Array]:
    """For each detector, the negatives and positives at each level and at the one past them."""
    levels = encoding.translate(counts.encoding, counts.levels)
    return level_sums(encoding, levels, counts.traffic)


def level_sums(encoding: Encoding, levels: list[Array], both: Array) -> list[Array]:
    both = both.astype(float)
    return [
        np.array([np.bincount(row, side, size + 1) for side in both])
        for row, size in zip(levels, encoding.sizes, strict=True)
    ]


def unseen_in(encoding: Encoding, counts: PatternCounts) -> Unseen:
    """What `Detector.strangers` finds in rows, for counts of the same detectors."""
    unseen: Unseen = {}
    for detector, own, cases in zip(encoding, counts.encoding, counts.level_totals(), strict=True):
        rows = cases.sum(axis=0).astype(int).tolist()
        odd = detector.strangers(Column(own.values)) if own.bins is None else Counter()
        values = [*own.values.tolist(), *own.words, None]
        strange = {*odd, *(set(own.words) - detector.word_levels.keys())}
        strange |= set() if detector.has_missing else {None}
        found: Strangers = Counter(
            {value: n for value, n in zip(values, rows, strict=False) if value in strange and n}
        )
        unseen[detector.name] = found
    return unseen
