"""A detector that is missing for the first time."""

from itertools import product

import numpy as np
import polars as pl
import pytest

import rocfuse
from tests.worlds import TABLE_1A, TABLE_1B, columns, known, mixed_table, patterns

pytestmark = pytest.mark.filterwarnings("ignore:Detector .* has a missing value")


@pytest.fixture(scope="module")
def mixed():
    return rocfuse.combine(mixed_table(), label="label")


@pytest.mark.parametrize("name", ["score", "grade", "flag", "colour"])
def test_a_detector_that_falls_silent_raises_no_false_alarms(mixed, name):
    rule = mixed.rule(max_fpr=0.1)
    rows = mixed_table(4000, seed=3)
    before = rule.predict(rows)
    with pytest.warns(rocfuse.RocfuseWarning, match=f"'{name}' has a missing value"):
        after = rule.predict(rows | {name: [None] * 4000})
    assert after[rows["label"] == 0].mean() <= before[rows["label"] == 0].mean()
    assert after[rows["label"] == 1].mean() > 0.03


@pytest.mark.parametrize("table", [TABLE_1A, TABLE_1B])
def test_silence_does_not_satisfy_a_negated_or_exclusive_condition(table):
    rule = rocfuse.from_distribution(**table).rule(max_fpr=0.1 if table is TABLE_1A else 0.2)
    assert not rule.predict({"Y1": [0, 1], "Y2": [None, None]}).any()


@pytest.mark.parametrize("seed", range(8))
def test_with_known_probabilities_no_budget_gets_more_false_alarms(seed):
    """Nine verdicts are too many for every gap to be listed at its worst case."""
    h1, h0 = np.random.default_rng(seed).dirichlet(np.ones(512), size=2)
    combination = known(h1, h0)
    rows = columns(patterns(9))
    before = combination.score(rows)
    for name in rows:
        after = combination.score(rows | {name: [None] * 512})
        for threshold in np.r_[before, after]:
            if (usual := h0 @ (before >= threshold)) < 0.3:
                assert h0 @ (after >= threshold) <= usual + 1e-12


def test_with_few_detectors_a_row_alarms_just_if_every_value_would():
    combination = known(*np.random.default_rng(0).dirichlet(np.ones(16), size=2))
    rule = combination.rule(0.6, randomize=True)
    rows = list(product((0, 1, None), repeat=4))
    whole = dict(zip(product((0, 1), repeat=4), rule.alarm_probability(patterns(4))))
    lowest = [
        min(whole[filled] for filled in product(*((0, 1) if v is None else (v,) for v in row)))
        for row in rows
    ]
    table = dict(zip(rule.detectors, map(list, zip(*rows))))
    assert rule.alarm_probability(table).tolist() == lowest


def test_the_other_detectors_still_alarm():
    """Y3 is suspicious beside Y2, and reassuring beside Y1, which alarms either way."""
    h1 = [0.02, 0.02, 0.03, 0.2, 0.3, 0.1, 0.23, 0.1]
    h0 = [0.5, 0.3, 0.08, 0.02, 0.02, 0.04, 0.01, 0.03]
    rule = known(h1, h0).rule(max_fpr=0.12)
    rows = {"Y1": [1, 1, 0, 0], "Y2": [0, 1, 0, 1], "Y3": [None] * 4}
    assert rule.predict(rows).tolist() == [1, 1, 0, 0]


def test_real_rules_that_interact_raise_no_false_alarms(data):
    table = pl.read_csv(data / "tables/phishing_rules.csv").sample(fraction=1, shuffle=True, seed=0)
    negatives = table[2000:].filter(label=0)[:1000]
    rule = rocfuse.combine(table[:2000], label="label").rule(max_fpr=0.05)
    usual = rule.predict(negatives).sum()
    for name in rule.detectors:
        assert rule.predict(negatives.with_columns(pl.lit(None).alias(name))).sum() <= usual
