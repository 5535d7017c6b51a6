"""Every method on the same splits: three fifths to learn, one to set the threshold, one to test."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from rocfuse.certificate.thresholds import way_to
from rocfuse.common.arrays import Array, seeded
from rocfuse.common.parallel import each
from rocfuse.counts.patterns import PatternCounts
from rocfuse.counts.split import folds, groups_of
from rocfuse.curve.areas import area_between
from rocfuse.curve.sweep import SLACK
from rocfuse.estimators.auto.samples import Sample
from rocfuse.estimators.training import careful_threads
from rocfuse.studies.resampling import resampled, sweeper, with_interval
from rocfuse.studies.rivals import RIVALS, Training

FOLDS = 5
NOTICEABLE = 0.002  # a smaller difference in detection is called level, however certain
GRID = np.unique(np.r_[np.linspace(0, 1, 101), np.geomspace(1e-4, 0.2, 100)])

Interval = tuple[float, float]
Trace = Callable[[Array], tuple[Array, Array]]
"""From the examples' weights to both rates at each of a method's operating points."""


@dataclass(frozen=True)
class Result:
    """One method on unseen rows. Intervals are 95%, and `difference` is its tpr less rocfuse's."""

    method: str
    tpr: float
    tpr_interval: Interval
    fpr: float
    fpr_interval: Interval
    partial_auc: float
    """The area up to the budget, divided by the budget."""
    partial_auc_interval: Interval
    difference: float
    difference_interval: Interval

    @property
    def verdict(self) -> str:
        """Against rocfuse's default: "better", "worse" or "noise"."""
        low, high = self.difference_interval
        if abs(self.difference) < NOTICEABLE or low <= 0 <= high:
            return "noise"
        return "better" if low > 0 else "worse"


def compare_methods(
    counts: PatternCounts, max_fpr: float, methods: Sequence[str], seed: int
) -> tuple[list[Result], dict[str, Array]]:
    """The first method is the one to compare with. Also gives each one's mean curve on `GRID`."""
    rng = seeded(seed, "compare")
    parts = folds(counts, FOLDS, rng)
    samples = [Sample.of(counts.case_mass / np.maximum(counts.cases, 1) * part) for part in parts]
    every, fold_of = Sample.pooled(samples), np.repeat(np.arange(FOLDS), list(map(len, samples)))
    trainings = [
        Training(counts, counts.cases - parts[k] - parts[k - 1], max_fpr, seed)
        for k in range(FOLDS)
    ]

    def attempt(job: tuple[str, int]) -> _Attempt:
        return _Attempt(RIVALS[job[0]](trainings[job[1]]), every, fold_of, job[1], max_fpr)

    with careful_threads():
        done = each(
            attempt, [(m, k) for m in methods for k in range(FOLDS)], title="Fitting the methods"
        )
        by_method = [done[start : start + FOLDS] for start in range(0, len(done), FOLDS)]
        groups = groups_of(counts)[0][every.pattern] if "group" in counts.tags else None
        draws = resampled(every, [partial(_mean_rates, own) for own in by_method], rng, groups)
    results = [
        Result(
            name,
            *with_interval(tpr),
            *with_interval(fpr),
            *with_interval(area),
            *with_interval(tpr - draws[0, :, 0]),
        )
        for name, (tpr, fpr, area) in zip(methods, draws.swapaxes(1, 2), strict=True)
    ]
    curves = [
        np.mean([np.interp(GRID, *a.curve(every.weight)) for a in own], axis=0) for own in by_method
    ]
    return results, dict(zip(methods, curves, strict=True))


def _mean_rates(attempts: list[_Attempt], weight: Array) -> Array:
    rates = np.array([attempt.rates(weight) for attempt in attempts])
    usable = rates[
        ~np.isnan(rates).any(axis=1)
    ]  # a resample can leave a small fold without a class
    return np.asarray(usable.mean(axis=0) if len(usable) else np.zeros(3))


class _Attempt:
    """One method on one split."""

    def __init__(
        self, output: Array, every: Sample, fold_of: Array, fold: int, max_fpr: float
    ) -> None:
        self._rows = np.flatnonzero((fold_of == fold) | (fold_of == (fold - 1) % FOLDS))
        self._tests, self._max_fpr = fold_of[self._rows] == fold, max_fpr
        own = Sample(every.pattern[self._rows], every.label[self._rows], every.weight[self._rows])
        self._trace = _tracer(output[..., own.pattern], own)

    def _on_test(self, weight: Array) -> tuple[Array, Array]:
        return self._trace(weight[self._rows] * self._tests)

    def curve(self, weight: Array) -> tuple[Array, Array]:
        return _in_order(*self._on_test(weight))

    def rates(self, weight: Array) -> tuple[float, float, float]:
        """On the test fold, with the threshold and gamma that meet the budget on the other fold."""
        setting, (fpr, tpr) = (
            self._trace(weight[self._rows] * ~self._tests)[0],
            self._on_test(weight),
        )
        if np.isnan([setting[-1], fpr[-1], tpr[-1]]).any():
            return np.nan, np.nan, np.nan
        point = int(np.flatnonzero(setting <= self._max_fpr * (1 + SLACK))[-1])
        gamma, after = way_to(setting, point, self._max_fpr), min(point + 1, len(fpr) - 1)
        mixed = [(1 - gamma) * rate[point] + gamma * rate[after] for rate in (tpr, fpr)]
        return (
            mixed[0],
            mixed[1],
            area_between(*_in_order(fpr, tpr), 0, self._max_fpr) / self._max_fpr,
        )


def _in_order(fpr: Array, tpr: Array) -> tuple[Array, Array]:
    """A hull's corners, unlike a ranking's points, can change places on other rows."""
    order = np.argsort(fpr, kind="stable")
    return fpr[order], tpr[order]


def _tracer(output: Array, examples: Sample) -> Trace:
    if output.ndim == 1:
        sweep = sweeper(examples, output.astype(float))
        return lambda weight: ((found := sweep(weight)).fpr, found.tpr)
    verdicts = np.vstack([np.zeros(len(examples)), output, np.ones(len(examples))])

    def trace(weight: Array) -> tuple[Array, Array]:
        fp, tp = (verdicts @ (weight * (examples.label == side)) for side in (0, 1))
        return fp / (fp[-1] or np.nan), tp / (tp[-1] or np.nan)

    return trace
