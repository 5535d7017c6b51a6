"""Every method on the same splits: three fifths to learn, one to set the threshold, one to test."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from rocfuse.certificate.thresholds import way_to
from rocfuse.common.arrays import Array, seeded
from rocfuse.common.jobs import blocks, each
from rocfuse.counts.patterns import PatternCounts
from rocfuse.counts.split import folds, groups_of
from rocfuse.curve.sweep import SLACK, Sweep, area_between
from rocfuse.estimators.auto.samples import Sample
from rocfuse.estimators.training import careful_threads
from rocfuse.studies.resampling import resampled, sweeper, with_interval
from rocfuse.studies.rivals import RIVALS, Training

FOLDS = 5
NOTICEABLE = 0.002  # a smaller difference in detection is called level, however certain
GRID = np.unique(np.r_[np.linspace(0, 1, 101), np.geomspace(1e-4, 0.2, 100)])

Interval = tuple[float, float]


@dataclass(frozen=True)
class Result:
    """One method on unseen rows.

    Attributes:
        method: The method's name.
        tpr: Its detection rate, with a threshold set for the budget on other rows.
        tpr_interval: The 95% interval of `tpr`.
        fpr: Its false-alarm rate at that threshold.
        fpr_interval: The 95% interval of `fpr`.
        partial_auc: The area under its curve up to the budget, divided by the budget.
        partial_auc_interval: The 95% interval of `partial_auc`.
        difference: Its `tpr` less that of rocfuse's default.
        difference_interval: The 95% interval of `difference`, from paired resamples.
    """

    method: str
    tpr: float
    tpr_interval: Interval
    fpr: float
    fpr_interval: Interval
    partial_auc: float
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
    samples = [Sample.of(counts.mass_per_case * part) for part in parts]
    every = Sample.pooled(samples)
    fold_of = np.repeat(np.arange(FOLDS), list(map(len, samples)))
    trainings = [
        Training(counts, cases=counts.cases - parts[k] - parts[k - 1], max_fpr=max_fpr, seed=seed)
        for k in range(FOLDS)
    ]

    def attempt(job: tuple[str, int]) -> _Attempt:
        method, fold = job
        output = RIVALS[method](trainings[fold])
        return _Attempt(output, every, fold_of=fold_of, fold=fold, max_fpr=max_fpr)

    groups = groups_of(counts)[0][every.pattern] if "group" in counts.tags else None
    with careful_threads():
        done = each(attempt, itertools.product(methods, range(FOLDS)), title="Fitting the methods")
        by_method = [done[own] for own in blocks(len(done), FOLDS)]
        draws = resampled(every, [partial(_mean_rates, own) for own in by_method], rng, groups)
    results = [_result(name, own, draws[0]) for name, own in zip(methods, draws, strict=True)]
    curves = [np.mean([a.curve(every.weight) for a in own], axis=0) for own in by_method]
    return results, dict(zip(methods, curves, strict=True))


def _result(method: str, draws: Array, reference: Array) -> Result:
    """Each draw holds a detection rate, a false-alarm rate and a partial area."""
    tpr, tpr_interval = with_interval(draws[:, 0])
    fpr, fpr_interval = with_interval(draws[:, 1])
    area, area_interval = with_interval(draws[:, 2])
    difference, difference_interval = with_interval(draws[:, 0] - reference[:, 0])
    return Result(
        method=method,
        tpr=tpr,
        tpr_interval=tpr_interval,
        fpr=fpr,
        fpr_interval=fpr_interval,
        partial_auc=area,
        partial_auc_interval=area_interval,
        difference=difference,
        difference_interval=difference_interval,
    )


def _mean_rates(attempts: list[_Attempt], weight: Array) -> Array:
    rates = np.array([attempt.rates(weight) for attempt in attempts])
    # A resample can leave a small fold without a class.
    usable = rates[~np.isnan(rates).any(axis=1)]
    return np.asarray(usable.mean(axis=0) if len(usable) else np.zeros(3))


class _Attempt:
    """One method on one split: `fold` tests it, and the fold before sets its threshold."""

    def __init__(
        self, output: Array, every: Sample, *, fold_of: Array, fold: int, max_fpr: float
    ) -> None:
        self._rows = np.flatnonzero((fold_of == fold) | (fold_of == (fold - 1) % FOLDS))
        self._tests = fold_of[self._rows] == fold
        self._max_fpr = max_fpr
        own = Sample(every.pattern[self._rows], every.label[self._rows], every.weight[self._rows])
        self._trace = _tracer(output[..., own.pattern], own)

    def _rates_among(self, chosen: Array, weight: Array) -> tuple[Array, Array]:
        sweep = self._trace(np.where(chosen, weight[self._rows], 0))
        return sweep.fpr, sweep.tpr

    def curve(self, weight: Array) -> Array:
        return np.asarray(np.interp(GRID, *_in_order(*self._rates_among(self._tests, weight))))

    def rates(self, weight: Array) -> tuple[float, float, float]:
        """On the test fold, with the threshold and gamma that meet the budget on the other fold."""
        setting_fpr, _ = self._rates_among(~self._tests, weight)
        fpr, tpr = self._rates_among(self._tests, weight)
        if np.isnan([setting_fpr[-1], fpr[-1], tpr[-1]]).any():
            return np.nan, np.nan, np.nan
        point = int(np.flatnonzero(setting_fpr <= self._max_fpr * (1 + SLACK))[-1])
        after = min(point + 1, len(fpr) - 1)
        gamma = way_to(setting_fpr, point, self._max_fpr)
        detected = (1 - gamma) * tpr[point] + gamma * tpr[after]
        spent = (1 - gamma) * fpr[point] + gamma * fpr[after]
        area = area_between(*_in_order(fpr, tpr), 0, self._max_fpr)
        return detected, spent, area / self._max_fpr


def _in_order(fpr: Array, tpr: Array) -> tuple[Array, Array]:
    """A hull's corners, unlike a ranking's points, can change places on other rows."""
    order = np.argsort(fpr, kind="stable")
    return fpr[order], tpr[order]


def _tracer(output: Array, examples: Sample) -> Callable[[Array], Sweep]:
    """From the examples' weights to a method's operating points."""
    if output.ndim == 1:
        return sweeper(examples, output.astype(float))
    verdicts = np.vstack([np.zeros(len(examples)), output, np.ones(len(examples))])

    def sweep(weight: Array) -> Sweep:
        fp = verdicts @ np.where(examples.label, 0, weight)
        tp = verdicts @ np.where(examples.label, weight, 0)
        return Sweep(np.arange(len(verdicts) - 1, 0, -1), fp, tp)

    return sweep
