"""What to do when a detector that never failed before gives no answer."""

from __future__ import annotations

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.counts.patterns import PatternCounts
from rocfuse.curve.sweep import Sweep
from rocfuse.scorers.ranking import NO_SAFE_LEVEL
from rocfuse.scorers.scorer import Additive, Scorer

TRIAL_ROWS = 30_000  # over all detectors


def choose_stand_ins(scorer: Scorer, counts: PatternCounts, usual: Sweep) -> list[int]:
    """For each detector, a level that does not raise the negatives' scores above `usual`."""
    if scorer.lookup is None and [type(term) for term in scorer.terms] == [Additive]:
        (term,) = scorer.terms
        assert isinstance(term, Additive)
        return [int(table.argmin()) for table in term.tables]
    chosen = [NO_SAFE_LEVEL] * len(counts.encoding)
    guesses = [_quiet_levels(totals) for totals in counts.level_totals(counts.mass)]
    waiting = [index for index, detector in enumerate(counts.encoding) if not detector.has_missing]
    levels, mass, cases = _some_negatives(counts, max(60, TRIAL_ROWS // max(2 * len(waiting), 1)))
    trials = [(index, level) for index in waiting for level in guesses[index]]
    scores = _scores(scorer, counts, levels, trials).reshape(len(waiting), 2, len(mass))
    for index, both in zip(waiting, scores, strict=True):
        floor = _upper_quantile(both.max(axis=0), mass)
        quieter = int((np.maximum(both, floor).astype(float) @ mass).argmin())
        if not _raises_alarms(both[quieter], mass, cases, usual):
            chosen[index] = guesses[index][quieter]
    return chosen


def _upper_quantile(scores: Array, mass: Array) -> Array:
    """Thresholds lie among the highest negatives, so only what happens there counts."""
    order = np.argsort(scores)
    return np.asarray(scores[order[max(int(np.searchsorted(np.cumsum(mass[order]), 0.7)) - 1, 0)]])


def _quiet_levels(totals: Array) -> tuple[int, int]:
    """The least and the most suspicious level on its own: beside others, either may be quieter."""
    pooled = totals.sum(axis=0)
    window = np.ones(len(pooled) // 10 * 2 + 1)  # a score's single bins are too noisy
    rate = totals[1].sum() / pooled.sum()
    prior = pooled.sum() / 50
    risk = (np.convolve(totals[1], window, "same") + prior * rate) / (
        np.convolve(pooled, window, "same") + prior
    )
    return int(risk.argmin()), int(risk.argmax())


def _some_negatives(counts: PatternCounts, most: int) -> tuple[Array, Array, float]:
    """Negative patterns, their shares, and how many cases they are worth."""
    mass = counts.mass[0] / counts.mass[0].sum()
    rows = np.flatnonzero(mass)
    cases = counts.totals[0] or np.inf  # known probabilities have no cases, and no noise
    if len(rows) <= most:
        return counts.levels[:, rows], mass[rows], cases
    rows = np.searchsorted(np.cumsum(mass), (np.arange(most) + 0.5) / most)
    return counts.levels[:, rows], np.full(most, 1 / most), min(most, cases)


def _scores(
    scorer: Scorer, counts: PatternCounts, levels: Array, trials: list[tuple[int, int]]
) -> Array:
    changed = np.repeat(levels[:, None, :], len(trials), axis=1)
    for trial, (index, level) in enumerate(trials):
        changed[index, trial] = level
    keys = counts.encoding.layout.pack(changed.reshape(len(levels), -1))
    return scorer.score(keys, counts.encoding).reshape(len(trials), levels.shape[1])


def _raises_alarms(scores: Array, mass: Array, cases: float, usual: Sweep) -> bool:
    tried = Sweep.of_masses(scores, mass, np.zeros_like(mass))
    before = usual.fpr[np.searchsorted(-usual.scores, -tried.scores, "right")]
    after = tried.fp[1:]
    noise = 2 * np.sqrt(before / cases) + 2 / cases
    return bool(((after > 1.1 * before + noise + 1e-12) & (before < 0.5)).any())
