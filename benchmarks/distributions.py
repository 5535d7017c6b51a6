"""Known distributions over verdicts, in which a rule's true rates are exact sums."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from peers import CONFIDENCE
from scipy.stats import binom

import rocfuse


@dataclass(frozen=True)
class World:
    """Every pattern, with its probability among negatives (`h0`) and among positives (`h1`)."""

    patterns: pd.DataFrame
    h0: np.ndarray
    h1: np.ndarray

    def rows(self, patterns: np.ndarray, label: np.ndarray) -> pd.DataFrame:
        return self.patterns.iloc[patterns].reset_index(drop=True).assign(label=label)

    def cases(self, size: int, prevalence: float, rng: np.random.Generator) -> pd.DataFrame:
        label = rng.random(size) < prevalence
        if_positive = rng.choice(len(self.h1), size, p=self.h1)
        if_negative = rng.choice(len(self.h0), size, p=self.h0)
        return self.rows(np.where(label, if_positive, if_negative), label.astype(float))

    def outcome(self, rule: rocfuse.Rule, budget: float) -> dict[str, float]:
        """The rule's true rates, and whether they belie its certificate."""
        alarm = rule.alarm_probability(self.patterns)
        fpr = alarm @ self.h0
        tpr = alarm @ self.h1
        return {
            "detection": tpr,
            "budget spent": fpr / budget,
            "`fpr_upper` false": fpr > min(budget, rule.certificate.fpr_upper) + 1e-12,
            "`tpr_lower` false": tpr < rule.certificate.tpr_lower - 1e-12,
        }


def every_pattern(detectors: int) -> pd.DataFrame:
    fired = (np.arange(2**detectors)[:, None] >> np.arange(detectors)) & 1
    return pd.DataFrame(fired, columns=[f"d{place}" for place in range(detectors)])


def random_world(rng: np.random.Generator, *, detectors: int, kinds: int = 1) -> World:
    """Each class mixes `kinds` kinds of case. Detectors are independent within a kind."""
    patterns = every_pattern(detectors)

    def mixture(rates: np.ndarray) -> np.ndarray:
        return np.mean([np.where(patterns, rate, 1 - rate).prod(axis=1) for rate in rates], axis=0)

    shape = (kinds, detectors)
    false_alarms = rng.uniform(0.03, 0.2, shape)
    hits = rng.uniform(0.3, 0.6, shape)
    if kinds > 1:
        false_alarms = np.where(rng.random(shape) < 0.25, 0.85, false_alarms / 2)
        hits = np.where(rng.random(shape) < 0.4, 0.85, hits / 3)
    return World(patterns, h0=mixture(false_alarms), h1=mixture(hits))


def weak_world(detectors: int) -> World:
    """Each verdict is little better than a coin, so the best-looking patterns are mostly lucky."""
    patterns = every_pattern(detectors)
    h0, h1 = (np.where(patterns, rate, 1 - rate).prod(axis=1) for rate in (0.45, 0.55))
    return World(patterns, h0=h0, h1=h1)


def by_chance(trials: int) -> str:
    """Says what share of failures a valid bound exceeds only once in 500 runs."""
    share = binom.isf(0.002, trials, 1 - CONFIDENCE) / trials
    return f"In {trials:,} trials, a valid bound fails in up to {share:.1%} by chance."
