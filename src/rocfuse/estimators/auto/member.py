"""What the blend needs of a model."""

from __future__ import annotations

from typing import Protocol, TypeVar

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.estimators.auto.samples import Sample
from rocfuse.scorers.scorer import Term

Model = TypeVar("Model")


class Member(Protocol[Model]):
    """One fit serves several settings, such as strengths of regularising."""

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
