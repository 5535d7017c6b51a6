"""What the blend's members train and are judged on, and what the blend needs of each member.

An example is a distinct pattern with a class and a weight, never a row.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

import numpy as np

from rocfuse.common.arrays import Array, sum_by
from rocfuse.counts.patterns import PatternCounts
from rocfuse.counts.split import folds, groups_of
from rocfuse.encoding.keys import distinct
from rocfuse.scorers.scorer import Term

FOLDS = 4
MAX_EXAMPLES = 100_000
MAX_CELLS = 50_000_000  # examples times detectors

Model = TypeVar("Model")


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

    @classmethod
    def pooled(cls, samples: list[Sample]) -> Sample:
        return cls(
            pattern=np.concatenate([sample.pattern for sample in samples]),
            label=np.concatenate([sample.label for sample in samples]),
            weight=np.concatenate([sample.weight for sample in samples]),
        )

    def __len__(self) -> int:
        return len(self.pattern)

    @property
    def masses(self) -> tuple[Array, Array]:
        """Each example's weight as a negative, and as a positive."""
        return self.weight * (1 - self.label), self.weight * self.label

    def thinned(self, most: int, rng: np.random.Generator) -> Sample:
        """About `most` examples, reweighted to stand for all. The rarer class loses least."""
        if len(self) <= most:
            return self
        chance = np.ones(len(self))
        sizes = np.bincount(self.label, minlength=2)
        for label in (0, 1):
            own = self.label == label
            quota = min(sizes[label], max(most // 2, most - sizes[1 - label]))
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
    per_case = counts.mass_per_case

    def mass(cases: Array) -> Array:
        return np.array([sum_by(pattern, side, len(keys)) for side in per_case * cases])

    most = most_examples(counts)
    made = []
    for cases in folds(counts, FOLDS, rng)[:used]:
        test = Sample.of(mass(cases)).thinned(most, rng)
        groups = None
        if by_group and "group" in counts.tags:
            entries = Sample.of(per_case * cases)
            test = replace(entries, pattern=pattern[entries.pattern])
            groups = groups_of(counts)[0][entries.pattern]
        rest = mass(counts.cases - cases)
        train = Sample.of(rest).thinned(most, rng)
        made.append(Fold(train=train, test=test, seen=rest[:, test.pattern], groups=groups))
    return made


class Member(Protocol[Model]):
    """A model in the blend. One fit serves several settings, such as strengths of regularising."""

    name: str
    share: float
    """Its part in the blend until the data says otherwise."""

    def fit(self, sample: Sample, seed: int) -> Model: ...

    def log_odds(self, model: Model, patterns: Array) -> Array:
        """Shaped (settings, patterns)."""

    def choose(self, losses: Array) -> Array:
        """A weight for each setting, from its loss on unseen cases."""

    def term(self, model: Model, settings: Array, scale: float) -> tuple[Term, float]:
        """`scale` times the log odds, as plain data and a constant."""


def only_the_best(losses: Array) -> Array:
    return np.asarray(np.arange(len(losses)) == losses.argmin(), float)
