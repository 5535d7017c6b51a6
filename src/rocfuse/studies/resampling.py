"""Rates of several rankings on the same unseen cases, with paired intervals."""

from collections.abc import Callable, Sequence

import numpy as np

from rocfuse.common.arrays import Array, running_total
from rocfuse.curve.sweep import Sweep
from rocfuse.estimators.auto.samples import Sample

RESAMPLES = 300


def sweeper(test: Sample, scores: Array) -> Callable[[Array], Sweep]:
    """From the examples' weights to their sweep. The scores are sorted only once."""
    values, place = np.unique(-scores, return_inverse=True)
    cell = 2 * place + test.label

    def sweep(weight: Array) -> Sweep:
        fp, tp = np.bincount(cell, weight, 2 * len(values)).reshape(-1, 2).T
        return Sweep(-values, running_total(fp), running_total(tp))

    return sweep


def resampled(
    test: Sample,
    measures: Sequence[Callable[[Array], Array | float]],
    rng: np.random.Generator,
    groups: Array | None = None,
) -> Array:
    """Shaped (measures, 1 + RESAMPLES, ...): each on the examples, then on the same resamples."""
    weights = [test.weight]
    while len(weights) <= RESAMPLES:
        if groups is None:
            weight = rng.poisson(test.weight).astype(float)
        else:
            weight = test.weight * rng.poisson(1, groups.max() + 1)[groups]
        if np.bincount(test.label, weight, 2).all():
            weights.append(weight)
    return np.array([[measure(weight) for weight in weights] for measure in measures])


def with_interval(draws: Array) -> tuple[float, tuple[float, float]]:
    """The first draw is the estimate; the rest give its 95% interval."""
    low, high = np.quantile(draws[1:], [0.025, 0.975]).tolist()
    return float(draws[0]), (low, high)
