import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import binom, multinomial

from rocfuse.certificate.mean_test import p_value
from rocfuse.certificate.weighted_rate import Weighing, WeightedRate


@pytest.mark.parametrize(
    ("hits", "cases", "rate"),
    [
        (0, 1, 0.9),
        (0, 59, 0.05),
        (0, 600, 0.005),
        (3, 40, 0.2),
        (470, 10**5, 0.005),
        (9, 10, 0.5),
        (2, 10**10, 1e-09),
        (10**6, 10**9, 0.001003),
        (30, 100, 0.2),
        (1, 100, 0.2),
    ],
)
def test_with_two_values_it_is_the_binomial_test(hits, cases, rate):
    found = p_value(np.array([1 - rate, -rate]), np.array([hits, cases - hits]), cap=1 - rate)
    assert found == pytest.approx(binom.cdf(hits, cases, rate), rel=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_distinct_values_match_exact_arithmetic(seed):
    """A sum of exponentials with distinct scales has a tail in closed form."""
    values = np.random.default_rng(seed).choice([*range(-40, 0), *range(1, 20)], 9, replace=False)
    scales = [*values.tolist(), 20]
    exact = sum(
        math.prod(Fraction(own, own - other) for other in scales if other != own)
        for own in scales
        if own > 0
    )
    assert p_value(values * 1.0, np.ones(9), cap=20) == pytest.approx(float(exact), rel=1e-4)


@pytest.mark.parametrize("chances", [(0.02, 0.3, 0.68), (0.2, 0.1, 0.7), (0.05, 0.05, 0.9)])
@pytest.mark.parametrize("middle", [0.02, 0.3, -0.01])
def test_it_rejects_a_true_mean_of_zero_no_more_than_it_says(chances, middle):
    """Every possible sample of 25 cases, with its exact probability."""
    values = np.array([1, middle, -(chances[0] + chances[1] * middle) / chances[2]])
    pairs = itertools.product(range(26), repeat=2)
    samples = np.array([(a, b, 25 - a - b) for a, b in pairs if a + b <= 25])
    found = np.array([p_value(values, sample, cap=1) for sample in samples])
    order = np.argsort(found)
    rejected = np.cumsum(multinomial.pmf(samples[order], 25, chances))
    assert (rejected <= found[order] * 1.001 + 1e-12).all()


@pytest.mark.parametrize("seed", range(6))
def test_striding_stops_where_testing_every_threshold_would(seed):
    rng = np.random.default_rng(seed)
    size = 150
    guess = np.linspace(0.05, 1, size)
    chance = rng.choice([0.1, 0.3, 1], size)
    outcomes = np.c_[guess * chance, (1 - guess) * chance, 1 - chance]
    cases = rng.multinomial(np.r_[[8] * (size - 1), 30_000], outcomes).T
    weighing = Weighing(chance=chance, guess=guess, kept=np.ones(3))
    # An empty pilot gives the lowest cap.
    rate = WeightedRate(
        scores=-np.arange(size), cases=cases, weighing=weighing, least_chance=0.1, pilot=guess * 0
    )

    def passes(point):
        values = weighing.values((np.arange(size) < point) - 0.01, cap=0.99)
        return p_value(values.ravel(), cases.ravel(), cap=0.99) <= 0.05

    first_failure = next(point for point in range(size) if not passes(point))
    assert rate.reach(0.01, 0.95, coins=False) == (first_failure - 1, 0)
