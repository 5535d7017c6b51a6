"""Evolves on two thirds of the fitting cases, and lets the other third choose."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from rocfuse.common.arrays import Array, seeded
from rocfuse.counts.patterns import PatternCounts
from rocfuse.counts.split import folds
from rocfuse.curve.areas import area
from rocfuse.curve.hull import hull_of, hull_points
from rocfuse.curve.sweep import Sweep
from rocfuse.encoding.detector import Detector
from rocfuse.estimators.auto.samples import Sample
from rocfuse.estimators.estimate import Estimate, Options
from rocfuse.estimators.genetic.evolution import Tokens, champions
from rocfuse.scorers.formula import Formula, evaluate, written
from rocfuse.scorers.scorer import Scorer, Stairs

SCALE = 2**16
EXAMPLES = 5000
LINK_STEPS = 1000
TOKEN_COST = 2e-5  # area; of two expressions that rank alike, the shorter wins


def estimate(counts: PatternCounts, options: Options) -> Estimate:
    rng = seeded(options.seed, "genetic")
    inputs = list(map(_inputs, counts.encoding, counts.level_totals(counts.case_mass)))
    validation = folds(counts, 3, rng)[0] if min(counts.totals) >= 6 else None
    evolving = counts if validation is None else counts.part(counts.cases - validation)
    found = champions(
        len(inputs),
        _fitness(evolving, inputs, rng, hull=True),
        options.seed,
        options.population,
        options.generations,
    )
    # The plain area chooses, since a hull of the validation cases would fit them once more.
    judge = _fitness(
        counts if validation is None else counts.part(validation), inputs, rng, hull=False
    )
    tokens = max(found, key=judge)
    used = {token: inputs[token] for token in tokens if isinstance(token, int)}
    values = evaluate(tokens, lambda d: inputs[d].take(counts.levels[d]), len(counts))
    formula = Formula(tokens, used, _link(Sweep.of_masses(values, *counts.case_mass)))
    method = (
        f"the evolved expression {written(tokens, counts.encoding.names)}, in which a verdict is "
        "0 or 1 and any other output is its percentile from 0 to 1"
    )
    return Estimate(Scorer(SCALE, terms=(formula,)), method)


def _inputs(detector: Detector, cases: Array) -> Array:
    """Categories are ordered by their rate of positives. A missing number is the median."""
    numbers, pooled = len(detector.values), cases.sum(axis=0)
    if detector.is_verdict:
        return np.array([0.0, 1.0][-numbers:] + [0.5 * (numbers - 1)] * detector.has_missing)
    if detector.words or not numbers:
        order = np.argsort((cases[1] + 0.5) / (pooled + 1), kind="stable")
    else:
        order = np.arange(numbers)
    inputs = np.full(detector.size, 0.5)
    inputs[order] = (np.cumsum(pooled[order]) - pooled[order] / 2) / max(pooled[order].sum(), 1)
    return inputs.round(4)


def _fitness(
    counts: PatternCounts, inputs: list[Array], rng: np.random.Generator, *, hull: bool
) -> Callable[[Tokens], float]:
    counts = counts.merged()
    sample = Sample.of(counts.case_mass).thinned(EXAMPLES, rng)
    columns = [
        own.take(levels[sample.pattern]) for own, levels in zip(inputs, counts.levels, strict=True)
    ]
    masses = sample.weight * (1 - sample.label), sample.weight * sample.label

    def fitness(tokens: Tokens) -> float:
        sweep = Sweep.of_masses(evaluate(tokens, columns.__getitem__, len(sample)), *masses)
        return area(hull_of(sweep) if hull else sweep) - TOKEN_COST * len(tokens)

    return fitness


def _link(sweep: Sweep) -> Stairs:
    """The hull's slopes as log likelihood ratios, rising at every step so that order is kept."""
    corners = hull_points(sweep.fp, sweep.tp)
    marks = np.r_[np.linspace(0, 1, LINK_STEPS // 2), np.geomspace(1e-5, 0.1, LINK_STEPS // 2)]
    steps = np.searchsorted(sweep.fpr + sweep.tpr, 2 * marks).clip(0, len(sweep.scores))
    points = np.unique(np.r_[corners, steps])
    slopes = np.log(
        (np.diff(sweep.tp[corners]) + 0.5)
        / sweep.tp[-1]
        * sweep.fp[-1]
        / (np.diff(sweep.fp[corners]) + 0.5)
    )
    ratios = np.maximum.accumulate(slopes[np.searchsorted(corners, points[1:]) - 1][::-1])
    values = np.rint(ratios * SCALE).astype(np.int64) + np.arange(len(ratios))
    return Stairs(sweep.scores[points[1:-1] - 1][::-1].astype(float), values)
