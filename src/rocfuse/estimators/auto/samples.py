"""What the models train and are judged on: weighted distinct patterns, never rows."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from rocfuse.common.arrays import Array, sum_by
from rocfuse.counts.patterns import PatternCounts
from rocfuse.counts.split import folds, groups_of
from rocfuse.encoding.keys import distinct

FOLDS = 4
MAX_EXAMPLES = 100_000
MAX_CELLS = 50_000_000  # examples times detectors


@dataclass(frozen=True, eq=False)
class Sample:
    """One example for each pattern and class that has any mass."""

    pattern: Array
    label: Array
    weight: Array

    @classmethod
    def of(cls, mass: Array) -> Sample:
        label, pattern = np.nonzero(mass)
        return cls(pattern, label, mass[label, pattern].astype(float))

    def __len__(self) -> int:
        return len(self.pattern)

    def thinned(self, most: int, rng: np.random.Generator) -> Sample:
        """About `most` examples, reweighted to stand for all. The rarer class loses least."""
        if len(self) <= most:
            return self
        chance = np.ones(len(self))
        for label, sizes in enumerate(np.bincount(self.label, minlength=2)[[[0, 1], [1, 0]]]):
            own = self.label == label
            quota = min(sizes[0], max(most // 2, most - sizes[1]))
            chance[own] = _inclusion(self.weight[own], quota)
        kept = rng.random(len(self)) < chance
        return Sample(self.pattern[kept], self.label[kept], (self.weight / chance)[kept])

    def loss(self, log_odds: Array) -> float:
        """The total negative log likelihood."""
        return float(self.weight @ np.logaddexp(0, np.where(self.label, -log_odds, log_odds)))


def _inclusion(weight: Array, quota: int) -> Array:
    """Chances in proportion to weight, capped at one, that add up to the quota."""
    if quota >= len(weight):
        return np.ones(len(weight))
    scale = quota / weight.sum()
    for _ in range(20):
        scale *= quota / np.minimum(1, scale * weight).sum()
    return np.asarray(np.minimum(1, scale * weight))


@dataclass(frozen=True, eq=False)
class Fold:
    train: Sample
    test: Sample
    seen: Array
    """For each test example, its pattern's negatives and positives on the training side."""
    groups: Array | None = None
    """Each test example's group, if they were kept apart."""


def most_examples(counts: PatternCounts) -> int:
    return max(5000, min(MAX_EXAMPLES, MAX_CELLS // len(counts.encoding)))


def make_folds(
    counts: PatternCounts, used: int, rng: np.random.Generator, *, by_group: bool = False
) -> list[Fold]:
    """The first `used` of `FOLDS` folds, over the patterns of `counts.merged()`."""
    keys, pattern = distinct(counts.keys)
    per_case = counts.case_mass / np.maximum(counts.cases, 1)

    def mass(cases: Array) -> Array:
        return np.array([sum_by(pattern, side, len(keys)) for side in per_case * cases])

    made, most = [], most_examples(counts)
    for cases in folds(counts, FOLDS, rng)[:used]:
        rest, test = mass(counts.cases - cases), Sample.of(mass(cases)).thinned(most, rng)
        groups = None
        if by_group and "group" in counts.tags:
            entries = Sample.of(per_case * cases)
            test, groups = (
                replace(entries, pattern=pattern[entries.pattern]),
                groups_of(counts)[0][entries.pattern],
            )
        made.append(Fold(Sample.of(rest).thinned(most, rng), test, rest[:, test.pattern], groups))
    return made


def pooled(samples: list[Sample]) -> Sample:
    parts = ([s.pattern, s.label, s.weight] for s in samples)
    return Sample(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))
