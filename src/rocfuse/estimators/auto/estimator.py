"""Fits the models, weighs them out of fold, and shrinks each pattern's counts towards them."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rocfuse.common.arrays import Array, seeded
from rocfuse.common.parallel import each
from rocfuse.counts.patterns import PatternCounts
from rocfuse.curve.sweep import Sweep
from rocfuse.encoding.keys import distinct, find
from rocfuse.estimators.auto.additive import FREEDOMS, AdditiveMember
from rocfuse.estimators.auto.blending import blend_weights
from rocfuse.estimators.auto.boosting import BoostingMember
from rocfuse.estimators.auto.forest import ForestMember
from rocfuse.estimators.auto.member import Member
from rocfuse.estimators.auto.samples import FOLDS, Fold, Sample, make_folds, most_examples, pooled
from rocfuse.estimators.auto.shrinkage import LEAST_CASES, best_strength, shrunk
from rocfuse.estimators.auto.tree_space import TreeSpace
from rocfuse.estimators.estimate import Estimate, Options, Size
from rocfuse.estimators.training import careful_threads
from rocfuse.scorers.scorer import Lookup, Scorer

SCALE = 2**16
TABULATED = 4096  # with no more possible patterns than this, the rule simply lists them all


@dataclass(frozen=True, eq=False)
class Recipe:
    settings: list[Array]
    weights: Array
    intercept: float
    strength: float
    out_of_fold: Sweep | None = None


def estimate(counts: PatternCounts, options: Options) -> Estimate:
    patterns = counts.merged()
    if len(patterns) == 1:
        return Estimate(Scorer(SCALE), "nothing: the detectors never vary in the fitting rows")
    with careful_threads():
        rng, size = seeded(options.seed, "auto"), options.size
        members = _members(patterns, size)
        recipe = _recipe(members, counts, len(patterns), rng)
        smooth = _blend(members, recipe, patterns, rng)
    scorer = _with_counts(smooth, recipe.strength, patterns, size)
    return Estimate(scorer, _in_words(members, recipe, patterns), recipe.out_of_fold)


def _members(patterns: PatternCounts, size: Size) -> list[Member[Any]]:
    """Trees help only with the cases whose patterns are too rare to speak for themselves."""
    additive, cases = AdditiveMember(patterns), patterns.cases.sum(axis=0)
    rare = (patterns.cases[:, cases < 10].sum(axis=1) / patterns.totals).max()
    if rare < 0.02 or min(patterns.totals) < FOLDS:
        return [additive]
    space, fewer = TreeSpace(patterns), 4 if cases.mean() > 50 else 1
    return [
        additive,
        ForestMember(space, max(10, size.trees // fewer), size.leaves // fewer),
        BoostingMember(space, int(cases.sum()), max(16, size.rounds // fewer)),
    ]


def _recipe(
    members: list[Member[Any]], counts: PatternCounts, patterns: int, rng: np.random.Generator
) -> Recipe:
    if min(counts.totals) < FOLDS:  # too few of one class to hold any out
        return Recipe([members[0].choose(np.zeros(len(FREEDOMS)))], np.ones(1), 0, 3)
    folds = make_folds(counts, _folds_needed(min(counts.totals), patterns), rng)
    test, seen = pooled([fold.test for fold in folds]), np.hstack([fold.seen for fold in folds])
    settings, log_odds = [], []
    for member, tried in zip(members, _out_of_fold(members, folds, rng), strict=True):
        settings.append(member.choose(np.array([test.loss(row) for row in tried])))
        log_odds.append(settings[-1] @ tried)
    shares = np.array([member.share for member in members])
    weights, intercept = blend_weights(np.array(log_odds), test, shares / shares.sum())
    prior = weights @ log_odds + intercept
    strength = best_strength(prior, seen, test)
    scores = _scaled(shrunk(prior, seen, strength) - _prior_odds(counts))
    sweep = Sweep.of_masses(scores, test.weight * (1 - test.label), test.weight * test.label)
    return Recipe(settings, weights, intercept, strength, sweep)


def _folds_needed(rarer_class: int, patterns: int) -> int:
    """A few weights do not need every case to judge them, and each fold costs a fit."""
    if rarer_class > 10_000 or (patterns > 30_000 and rarer_class > 2000):
        return 1
    return 2 if patterns > 4000 and rarer_class > 500 else FOLDS


def _out_of_fold(
    members: list[Member[Any]], folds: list[Fold], rng: np.random.Generator
) -> list[Array]:
    def attempt(job: tuple[Member[Any], Fold, int]) -> Array:
        member, fold, seed = job
        return member.log_odds(member.fit(fold.train, seed), fold.test.pattern)

    jobs = [(member, fold, int(rng.integers(2**31))) for member in members for fold in folds]
    done = each(attempt, jobs, 200 * len(folds[0].train), "Trying models")
    return [
        np.hstack(done[start : start + len(folds)]) for start in range(0, len(done), len(folds))
    ]


def _blend(
    members: list[Member[Any]], recipe: Recipe, patterns: PatternCounts, rng: np.random.Generator
) -> Scorer:
    sample = Sample.of(patterns.case_mass).thinned(most_examples(patterns), rng)
    seed = int(rng.integers(2**31))

    def term(place: int) -> tuple[Any, float]:
        member, scale = members[place], recipe.weights[place] * SCALE
        return member.term(member.fit(sample, seed), recipe.settings[place], scale)

    used = np.flatnonzero(recipe.weights).tolist()
    terms, constants = zip(*each(term, used, 200 * len(sample), "Fitting"), strict=True)
    base = round(sum(constants) + (recipe.intercept - _prior_odds(patterns)) * SCALE)
    return Scorer(SCALE, base, terms)


def _with_counts(smooth: Scorer, strength: float, patterns: PatternCounts, size: Size) -> Scorer:
    """Give the commonest patterns scores of their own."""
    encoding, mass = patterns.encoding, patterns.case_mass
    most = size.lookup_bytes // (2 * encoding.layout.bytes + 10)
    if encoding.space <= min(TABULATED, most) and (len(smooth.terms) > 1 or strength < math.inf):
        keys = distinct(encoding.layout.pack(encoding.every_pattern()))[0]
        place, rest = find(patterns.keys, keys), Scorer(SCALE)
        seen = np.where(place >= 0, mass[:, place], 0)
    elif strength < math.inf:
        listed = patterns.commonest(min(most, int((mass.sum(axis=0) >= LEAST_CASES).sum())))
        keys, seen, rest = listed.keys, mass[:, find(patterns.keys, listed.keys)], smooth
    else:
        return smooth
    odds = _prior_odds(patterns)
    prior = smooth.score(keys, encoding) / SCALE + odds
    return replace(rest, lookup=Lookup(keys, _scaled(shrunk(prior, seen, strength) - odds)))


def _prior_odds(counts: PatternCounts) -> float:
    return math.log(counts.totals[1] / counts.totals[0])


def _scaled(log_ratios: Array) -> Array:
    return np.asarray(np.rint(log_ratios * SCALE), np.int64)


def _in_words(members: list[Member[Any]], recipe: Recipe, patterns: PatternCounts) -> str:
    shares = recipe.weights / recipe.weights.sum()
    parts = [f"{m.name} ({share:.0%})" for m, share in zip(members, shares, strict=True) if share]
    model = f"a blend of {', '.join(parts)}" if len(parts) > 1 else members[shares.argmax()].name
    if np.count_nonzero(patterns.cases) > most_examples(patterns):
        model += f", trained on a sample of about {most_examples(patterns):,} patterns"
    if math.isinf(recipe.strength):
        return model
    return f"each pattern's counts, shrunk (strength {recipe.strength:g}) towards {model}"
