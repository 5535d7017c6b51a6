"""A detector that is missing for the first time."""

from itertools import product

import numpy as np
import polars as pl
import pytest

import rocfuse
from tests.worlds import (
    TABLE_1A,
    TABLE_1B,
    Traffic,
    columns,
    known,
    mixed_table,
    patterns,
    tolerated,
)

pytestmark = pytest.mark.filterwarnings("ignore:Detector .* has a missing value")


@pytest.fixture(scope="module")
def mixed():
    return rocfuse.combine(mixed_table(), label="label")


def without(rows, *names):
    return rows | {name: [None] * len(rows["label"]) for name in names}


def judges(rows, seed, count=6):
    """Grades from 0 to 3, with errors that the judges partly share."""
    rng = np.random.default_rng(seed)
    label = rng.random(rows) < 0.3
    views = 1.6 * label + 0.7 * rng.normal(size=rows) + 0.8 * rng.normal(size=(count, rows))
    return columns(np.digitize(views, [0, 0.9, 1.8]).T) | {"label": label}


@pytest.mark.parametrize("name", ["score", "grade", "flag", "colour"])
def test_the_others_detect_nearly_what_a_rule_of_their_own_would(mixed, name):
    rows = mixed_table(20_000, seed=3)
    after = mixed.rule(max_fpr=0.1).predict(without(rows, name))
    own = rocfuse.combine(mixed_table(), label="label", exclude=name).rule(0.1).predict(rows)
    assert after[rows["label"] == 0].mean() <= 0.1
    assert after[rows["label"] == 1].mean() > 0.8 * own[rows["label"] == 1].mean()


def test_five_top_grades_and_a_timeout_alarm_and_say_so():
    rule = rocfuse.combine(judges(3000, 0), label="label").rule(0.05)
    row = dict.fromkeys(rule.detectors, 3) | {"Y4": None}
    assert rule.predict(row).tolist() == [1] and rule.explain(row).failed == ("Y4",)
    quiet = dict.fromkeys(rule.detectors, 0) | {"Y4": None}
    assert [rule.predict(quiet, on_missing=how)[0] for how in ("continue", "alarm")] == [0, 1]
    with pytest.raises(rocfuse.RocfuseError, match="'Y4' gave no answer in the row"):
        rule.predict(quiet, on_missing="raise")
    rows = judges(20_000, 1)
    kept = [rule.predict(without(rows, name))[rows["label"]].mean() for name in rule.detectors]
    assert np.mean(kept) > 0.9 * rule.predict(rows)[rows["label"]].mean()


@pytest.mark.parametrize("trials", [4, pytest.param(60, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", ["rule", "cascade"])
@pytest.mark.filterwarnings('ignore:Only "never alarm"')
def test_the_budget_holds_whichever_detectors_fail(kind, trials):
    world = Traffic(detectors=6, prevalence=0.3)
    rng = np.random.default_rng(0)
    options = {"label": "label", "count": "cases", "detectors": list(world.patterns)}
    failures = [["Y1"], ["Y6"], ["Y1", "Y2"], ["Y2", "Y4", "Y5"], list(world.patterns)]
    over = []
    for _ in range(trials):
        fit = rocfuse.combine(world.table(2000, rng), estimator="independent", **options)
        prices = {"prices": dict.fromkeys(world.patterns, 1)} if kind == "cascade" else {}
        rule = getattr(fit, kind)(0.05, confidence=0.8, **prices)
        tables = (world.patterns | dict.fromkeys(names, [None] * 64) for names in failures)
        over.append([rule.predict(table) @ world.h0 > 0.05 for table in tables])
    assert (np.sum(over, axis=0) <= tolerated(trials, 0.2)).all()


def test_after_recalibrating_a_failure_has_a_new_threshold_too():
    def drifted(seed):
        rows = mixed_table(10_000, seed)
        return rows | {"score": rows["score"] - 2}

    fit = rocfuse.combine(mixed_table(3000), label="label", estimator="independent")
    rule = fit.rule(0.05).recalibrate(drifted(1), confidence=0.999)
    rows = drifted(2)
    for name in ("score", "grade", "flag"):
        assert 0.02 < rule.predict(without(rows, name))[rows["label"] == 0].mean() <= 0.05


@pytest.mark.filterwarnings("ignore:Column .* looks like a leak")
def test_a_detector_with_a_few_suspicious_gaps_cannot_flood_the_alarms():
    table = judges(3000, 2)
    gaps = np.flatnonzero(table["label"] & (table["Y2"] + table["Y3"] == 6))[:25]
    table["Y1"] = table["Y1"].astype(float)
    table["Y1"][gaps] = np.nan
    rule = rocfuse.combine(table, label="label", estimator="independent", holdout="cv").rule(0.05)
    rows = judges(20_000, 3)
    assert rule.predict(without(rows, "Y1"))[~rows["label"]].mean() <= 0.05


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


def test_real_rules_that_interact_keep_the_budget(data):
    table = pl.read_csv(data / "tables/phishing_rules.csv").sample(fraction=1, shuffle=True, seed=0)
    negatives = table[2000:].filter(label=0)[:1000]
    rule = rocfuse.combine(table[:2000], label="label").rule(max_fpr=0.05)
    for name in rule.detectors:
        assert rule.predict(negatives.with_columns(pl.lit(None).alias(name))).mean() <= 0.06
