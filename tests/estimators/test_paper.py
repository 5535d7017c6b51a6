"""The examples and theorems of Barreno, Cardenas and Tygar."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import rocfuse
from tests import worlds
from tests.worlds import SECTION_4_4, TABLE_1A, TABLE_1B, known, patterns, points


@pytest.mark.parametrize(
    ("table", "vertices", "texts"),
    [
        (TABLE_1A, [(0.1, 0.375), (0.2, 0.7), (0.7, 0.9)], ["Y1 AND NOT Y2", "Y1", "Y1 OR NOT Y2"]),
        (
            TABLE_1B,
            [(0.1, 0.5), (0.2, 0.7), (0.7, 0.9)],
            ["Y1 AND Y2", "NOT (Y1 XOR Y2)", "NOT Y1 OR Y2"],
        ),
        (
            SECTION_4_4,
            [(0.001, 0.3), (0.1, 0.9), (0.6, 1)],
            ["Y1 AND NOT Y2", "Y1", "Y1 OR NOT Y2"],
        ),
    ],
)
def test_the_papers_vertices_and_rules(table, vertices, texts):
    combination = rocfuse.from_distribution(**table)
    assert_allclose(points(combination.curve), [(0, 0), *vertices, (1, 1)])
    for (fpr, tpr), text in zip(vertices, texts):
        rule = combination.rule(max_fpr=fpr)
        assert (rule.text, rule.certificate) == (text, None)
        assert (rule.fpr, rule.tpr) == pytest.approx((fpr, tpr))


@pytest.mark.parametrize(("budget", "tpr"), [(0.05, 0.2), (0.2, 0.8), (0.6, 0.9), (1, 1)])
def test_lemma_1(budget, tpr):
    rule = rocfuse.from_rates(tpr=[0.8], fpr=[0.2]).rule(max_fpr=budget, randomize=True)
    assert (rule.fpr, rule.tpr) == pytest.approx((budget, tpr))


@pytest.mark.parametrize("detectors", [1, 2, 3])
@pytest.mark.parametrize("seed", range(5))
def test_theorem_1_against_every_boolean_rule(detectors, seed):
    h1, h0 = np.random.default_rng(seed).dirichlet(np.ones(2**detectors), 2)
    curve = known(h1, h0).curve
    rules = patterns(2**detectors)
    assert (np.interp(rules @ h0, curve.fpr, curve.tpr) >= rules @ h1 - 1e-12).all()
    for vertex in points(curve):
        assert np.isclose(np.c_[rules @ h0, rules @ h1], vertex).all(axis=1).any()


@pytest.mark.parametrize("detectors", [4, 6, 8])
def test_theorem_1_against_a_linear_programme(detectors):
    rng = np.random.default_rng(detectors)
    mass = rng.integers(0, 6, (2, 2**detectors))  # many ties and zeros
    h1, h0 = mass / mass.sum(axis=1, keepdims=True)
    for budget in (0, 0.013, 0.2, 0.77):
        best = -linprog(-h1, A_ub=[h0], b_ub=[budget], bounds=(0, 1)).fun
        rule = known(h1, h0).rule(max_fpr=budget, randomize=True)
        alarm = rule.alarm_probability(patterns(detectors))
        assert (alarm @ h0, alarm @ h1, rule.tpr) == pytest.approx((budget, best, best))


@pytest.mark.parametrize("seed", range(20))
def test_theorem_2_and_and_or_are_optimal_and_above_the_hull(seed):
    rng = np.random.default_rng(seed)
    fpr, tpr = np.sort(rng.uniform(0.02, 0.98, (2, rng.integers(2, 7))), axis=0)
    vertices = points(rocfuse.from_rates(tpr=tpr, fpr=fpr).curve)
    both, either = (fpr.prod(), tpr.prod()), (1 - (1 - fpr).prod(), 1 - (1 - tpr).prod())
    assert_allclose(vertices[[1, -2]], [both, either])
    for x, y in (both, either):
        mix = linprog(-np.r_[tpr, 1], A_ub=[np.r_[fpr, 1], np.ones(len(fpr) + 1)], b_ub=[x, 1])
        assert y > -mix.fun


@pytest.mark.parametrize("seed", range(20))
def test_theorem_3_nested_detectors_are_already_optimal(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 7)
    h1, h0 = rng.dirichlet(np.ones(n + 1), 2)
    order = np.argsort(-h1 / h0)
    h1, h0 = h1[order], h0[order]
    keys = ["0" * zeros + "1" * (n - zeros) for zeros in range(n + 1)]
    curve = rocfuse.from_distribution(h1=dict(zip(keys, h1)), h0=dict(zip(keys, h0))).curve
    assert_allclose(points(curve)[1:], np.c_[h0.cumsum(), h1.cumsum()])


def fit_counts(negatives, positives, estimator="counts"):
    table = worlds.counted_table(negatives, positives)
    return rocfuse.combine(table, label="label", count="cases", estimator=estimator, holdout=0)


def test_zero_counts_as_in_section_5():
    scores = fit_counts([5, 0, 5, 0], [0, 3, 1, 0]).score(patterns(2))
    assert scores[0] < -100 and scores[1] > 100
    assert scores[2:] == pytest.approx([np.log(0.5), 0])


def test_add_one_and_independent_follow_their_formulas():
    negatives = np.array([6, 2, 3, 1])
    positives = np.array([1, 0, 0, 4])
    smoothed = ((positives + 1) / 9) / ((negatives + 1) / 16)
    assert_allclose(
        fit_counts(negatives, positives, "add-one").score(patterns(2)), np.log(smoothed)
    )
    first = np.array([1 / 5, 4 / 5]) / [8 / 12, 4 / 12]
    second = np.array([1 / 5, 4 / 5]) / [9 / 12, 3 / 12]
    product = np.outer(first, second).ravel()
    assert_allclose(
        fit_counts(negatives, positives, "independent").score(patterns(2)), np.log(product)
    )


@pytest.mark.parametrize("scale", [1, 10**14])
def test_one_vertex_for_each_exact_ratio(scale):
    negatives = [3 * scale + 1, 6 * scale + 2, 3 * scale + 4, 7]
    positives = [scale, 2 * scale, scale + 1, 1]
    ratios = set(map(Fraction, positives, negatives))
    assert len(fit_counts(negatives, positives).curve.fpr) == len(ratios) + 1


def test_rates_that_tie_by_coincidence_share_a_vertex():
    tpr, fpr = ["0.5", "0.6", "0.75", "0.9"], ["0.2", "0.5", "0.5", "0.6"]
    ratios = {
        np.prod(
            [
                Fraction(t) / Fraction(f) if on else (1 - Fraction(t)) / (1 - Fraction(f))
                for t, f, on in zip(tpr, fpr, row)
            ]
        )
        for row in itertools.product((0, 1), repeat=4)
    }
    curve = rocfuse.from_rates(tpr=list(map(float, tpr)), fpr=list(map(float, fpr))).curve
    assert len(curve.fpr) - 1 == len(ratios) < 16


def test_a_perfect_rate_is_one_vertex():
    curve = rocfuse.from_rates(tpr=[0.5, 0.8], fpr=[0, 0.2]).curve
    assert_allclose(points(curve), [(0, 0), (0, 0.5), (0.2, 0.9), (1, 1)])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rocfuse.from_rates([0.8] * 21, [0.1] * 21), "limit is 20 detectors"),
        (lambda: rocfuse.from_rates([0.8], [0.1, 0.2]), "one of each"),
        (lambda: rocfuse.from_rates([80], [10]), "from 0 to 1"),
        (lambda: rocfuse.from_distribution({"0": 0.5}, {"0": 1}), "add up to 0.5"),
        (lambda: rocfuse.from_distribution({"0": 1}, {"00": 1}), "not a pattern"),
    ],
)
def test_bad_probabilities_are_refused(call, message):
    with pytest.raises(rocfuse.RocfuseError, match=message):
        call()


def test_evaluate_keeps_the_ranking_frozen():
    combination = fit_counts([8, 2], [2, 8])
    reversed_rows = worlds.counted_table([2, 8], [8, 2])
    assert_allclose(points(combination.evaluate(reversed_rows)), [(0, 0), (0.8, 0.2), (1, 1)])
