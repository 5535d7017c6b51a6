"""The order in which to call detectors, and a small model of the full ranking after each call."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from rocfuse.common.arrays import Array, sum_by
from rocfuse.counts.patterns import PatternCounts
from rocfuse.encoding.keys import distinct
from rocfuse.estimators.auto.additive import AdditiveMember
from rocfuse.estimators.auto.samples import Sample
from rocfuse.scorers.scorer import Lookup, Scorer

FOCUS = 3.0  # nats: further from the threshold, it no longer matters how far
SINGLE_STAGES = 20  # later ones call more and more detectors at once
OVERHEAD = 0.01  # of the mean price: keeps a nearly free detector from going first on mere noise
FREEDOM = 10.0
LEAST_CASES = 8  # for a pattern to get a score of its own
MODEL_WORTH = 5.0  # cases
MOST_LISTED = 2000


@dataclass(frozen=True, eq=False, kw_only=True)
class Lessons:
    """Fitting cases, with what the full ranking makes of each."""

    counts: PatternCounts
    """With the full ranking's "score" tag."""
    scale: int
    nat: float
    """How far apart two scores are whose odds differ e times. Overconfident ones are further."""
    shares: Array
    """Each entry's expected share of all negatives, and of all positives."""
    traffic: Array
    """Each entry's share of all cases."""
    fallible: list[int]
    """The detectors whose gaps are failures, after which a case goes on to the last stage."""

    @property
    def scores(self) -> Array:
        return self.counts.tags["score"]

    def part(self, cases: Array) -> Lessons:
        """Only so many of each entry's cases."""
        kept = np.flatnonzero(cases.sum(axis=0))
        share = (cases.sum(axis=0) / self.counts.cases.sum(axis=0))[kept]
        shares = self.shares[:, kept] * share
        traffic = self.traffic[kept] * share
        return replace(
            self,
            counts=self.counts.part(cases),
            shares=shares / shares.sum(axis=1, keepdims=True),
            traffic=traffic / traffic.sum(),
        )

    def only(self, detectors: list[int]) -> PatternCounts:
        return self.counts.only([self.counts.encoding.names[index] for index in detectors])

    def scored_by(self, scorer: Scorer, detectors: list[int]) -> Array:
        counts = self.only(detectors)
        return scorer.score(counts.keys, counts.encoding)

    def failed(self, detectors: list[int]) -> Array:
        gaps = np.zeros(len(self.counts), bool)
        for index in set(detectors) & set(self.fallible):
            gaps |= self.counts.levels[index] == self.counts.encoding.detectors[index].missing_level
        return gaps

    def distances(self, threshold: float) -> Array:
        """In nats."""
        return np.asarray(np.clip((self.scores - threshold) / self.nat, -30, 30))

    def balanced(self, threshold: float) -> Array:
        """The shares, with the negatives' weighed so that both are equal on the threshold."""
        near = np.exp(-np.abs(self.distances(threshold)))
        negatives, positives = self.shares @ near
        return np.asarray(self.shares * [[positives / max(negatives, 1e-300)], [1]])


def best_order(
    lessons: Lessons, threshold: float, prices: Array, most: float = np.inf, *, thrifty: bool = True
) -> list[int]:
    """Next comes the detector that tells most, for its price, about the cases still in doubt.

    Free ones go first. The order ends where no other fits within the total price `most`.
    """
    target = np.clip(lessons.distances(threshold), -FOCUS, FOCUS)
    weight = lessons.traffic + lessons.balanced(threshold).sum(axis=0)
    features = _features(lessons.counts, target, weight)
    cost = prices + OVERHEAD * prices.mean() if thrifty else np.ones(len(prices))
    cases = lessons.counts.cases.sum(axis=0).clip(1)
    order = np.flatnonzero(prices == 0).tolist()
    doubt = weight
    while True:
        left = np.flatnonzero(prices <= most * (1 + 1e-9) - prices[order].sum())
        left = np.setdiff1d(left, order)
        if not len(left):
            return order
        predicted = _gains(features, target, doubt, order)[1]
        if order:
            spread = np.sqrt(np.average((target - predicted) ** 2, weights=doubt)) + 0.1
            doubt = weight * (np.exp(-((predicted / spread) ** 2) / 4) + 0.01)
        # Few cases may be in doubt, and the best of many detectors would suit them by luck.
        overall = _gains(features, target, weight, order)[0]
        noise = (doubt**2 / cases).sum() / doubt.sum() ** 2
        gains = (_gains(features, target, doubt, order)[0] + overall) / 2
        worth = np.maximum(gains - noise, gains / 100) / cost
        order.append(int(left[worth[left].argmax()]))


def _features(counts: PatternCounts, target: Array, weight: Array) -> Array:
    """One number for each detector: about the mean target at its level."""
    mean = np.average(target, weights=weight)
    prior = 3 * np.median(weight / counts.cases.sum(axis=0).clip(1))
    features = []
    for detector, levels in zip(counts.encoding, counts.levels, strict=True):
        sums = np.array([np.bincount(levels, w, detector.size) for w in (weight * target, weight)])
        if detector.bins is not None:
            bins = len(detector.values)
            window = np.bartlett(2 * (bins // 8) + 3)
            sums[:, :bins] = [np.convolve(side[:bins], window, "same")[:bins] for side in sums]
        features.append(((sums[0] + prior * mean) / (sums[1] + prior))[levels])
    return np.array(features).T


def _gains(features: Array, target: Array, weight: Array, chosen: list[int]) -> tuple[Array, Array]:
    """The share of the error left that each feature would remove; and the fit without it."""
    root = np.sqrt(weight / weight.sum())[:, None]
    design = np.c_[np.ones(len(target)), features[:, chosen]]
    both = np.c_[target, features]
    fitted = design @ np.linalg.lstsq(design * root, both * root, rcond=1e-8)[0]
    left = (both - fitted) * root
    sizes = (left**2).sum(axis=0) + 1e-9
    return (left[:, 0] @ left[:, 1:]) ** 2 / (sizes[0] * sizes[1:]), fitted[:, 0]


def in_stages(order: list[int], prices: Array) -> list[tuple[int, ...]]:
    start = int((prices == 0).sum())
    stages = [tuple(order[:start])] if start else []
    while start < len(order):
        size = max(1, len(stages) - SINGLE_STAGES + 2)
        stages.append(tuple(order[start : start + size]))
        start += size
    return stages


def imitator(lessons: Lessons, threshold: float, called: list[int]) -> Scorer:
    """A scorer on these detectors alone, on the full ranking's scale."""
    counts = lessons.only(called)
    if max(counts.encoding.sizes) == 1:
        return Scorer(lessons.scale, round(threshold))
    keys, pattern = distinct(counts.keys)
    cases = sum_by(pattern, counts.cases.sum(axis=0), len(keys))
    # The full ranking's own odds stand in for labels, and have none of their noise.
    weight = lessons.balanced(threshold).sum(axis=0)
    weight *= max(sum(counts.totals), len(counts)) / weight.sum()
    chance = expit(lessons.distances(threshold).clip(-12, 12))
    mass = np.array([np.bincount(pattern, weight * side) for side in (1 - chance, chance)])
    patterns = PatternCounts(counts.encoding, keys, np.array([cases.clip(1), 0 * cases]))
    member = AdditiveMember(patterns, freedoms=np.array([FREEDOM]))
    term, constant = member.term(member.fit(Sample.of(mass), 0), np.ones(1), lessons.nat)
    scorer = Scorer(lessons.scale, round(threshold + constant), (term,))

    if not any(counts.totals):  # known probabilities are as good as any number of cases
        cases = np.full(len(keys), 10**9)
    common = np.sort(np.argsort(-cases, kind="stable")[:MOST_LISTED])
    common = common[cases[common] >= LEAST_CASES]
    if not len(common):
        return scorer
    prior = expit(
        np.clip((scorer.score(keys[common], counts.encoding) - threshold) / lessons.nat, -12, 12)
    )
    own = mass[1, common] / mass[:, common].sum(axis=0).clip(1e-300)
    # A pattern of light cases may just happen to lack a heavy one, so go by the heavy ones' weight.
    each = weight / lessons.counts.cases.sum(axis=0).clip(1)
    worth = np.minimum(
        cases[common], mass[:, common].sum(axis=0) / np.average(each, weights=weight)
    )
    if not any(counts.totals):
        worth = cases[common]
    share = (worth * own + MODEL_WORTH * prior) / (worth + MODEL_WORTH)
    listed = np.rint(threshold + lessons.nat * np.log(share / (1 - share))).astype(np.int64)
    return replace(scorer, lookup=Lookup(keys[common], listed))
