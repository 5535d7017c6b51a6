"""A budget on all alarms, true or false."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom

import rocfuse
from tests.worlds import Traffic, take, tolerated

WORLDS = {
    "rare": Traffic(detectors=8),
    "common": Traffic(detectors=8, prevalence=0.3),
    "tied": Traffic(detectors=4),
}
FITTING = {"label": "label", "count": "cases", "estimator": "independent", "exclude": "chance"}
RISK = 0.2


@pytest.mark.parametrize("trials", [25, pytest.param(400, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", WORLDS)
@pytest.mark.filterwarnings('ignore:Only "never alarm"', "ignore:Columns left out")
def test_all_three_bounds_hold_although_more_negatives_are_held_out(name, trials):
    world = WORLDS[name]
    rng = np.random.default_rng(0)
    false = []
    for _ in range(trials):
        fit = rocfuse.combine(world.table(3000, rng), **FITTING)
        rule = fit.rule(max_alarm_rate=0.05, confidence=1 - RISK)
        over = world.alarm_rate(rule) > min(0.05, rule.certificate.alarm_rate_upper)
        false.append([over, *world.false_bounds(rule)])
    assert (np.sum(false, axis=0) <= tolerated(trials, RISK)).all()


@pytest.mark.parametrize("trials", [15, pytest.param(200, marks=pytest.mark.slow)])
@pytest.mark.parametrize("unlabelled", [True, False])
def test_it_holds_on_uneven_labels(unlabelled, trials):
    world = WORLDS["rare"]
    rng = np.random.default_rng(1)
    options = FITTING | {"exclude": None, "label_probability": "chance"}
    rates = []
    for _ in range(trials):
        fit = rocfuse.combine(
            world.table(40_000, rng, others=0.05, unlabelled=unlabelled), **options
        )
        rates.append(world.alarm_rate(fit.rule(max_alarm_rate=0.05, confidence=1 - RISK)))
    assert (np.array(rates) > 0.05).sum() <= tolerated(trials, RISK)
    assert np.mean(rates) > 0.04


def test_a_given_prevalence_or_a_weight_replaces_the_tables_own():
    world = WORLDS["rare"]
    table = WORLDS["common"].table(100_000, np.random.default_rng(2))
    weight = np.where(table["label"] == 1, 0.03 / 0.3, 0.97 / 0.7)
    for rule in (
        rocfuse.combine(table, **FITTING).rule(max_alarm_rate=0.05, prevalence=0.03),
        rocfuse.combine(table, weight=weight, **FITTING).rule(max_alarm_rate=0.05),
    ):
        assert 0.04 < world.alarm_rate(rule) <= 0.05
    rule = rocfuse.combine(table, **FITTING).rule(
        max_alarm_rate=0.05, prevalence=0.03, confidence=0.999
    )
    bound = rule.certify(WORLDS["common"].table(400_000, np.random.default_rng(3))).certificate
    assert world.alarm_rate(rule) < bound.alarm_rate_upper < 0.05


def test_rows_in_groups_bound_no_share_of_alarms():
    rows = WORLDS["rare"].rows(3000, np.random.default_rng(6))
    rule = WORLDS["rare"].draft().recalibrate(rows, max_alarm_rate=0.1)
    rows = WORLDS["rare"].rows(3000, np.random.default_rng(7))
    unlabelled = {name: rows[name] for name in rule.detectors}
    for call, table in ((rule.certify, rows), (rule.recalibrate, unlabelled)):
        with pytest.raises(rocfuse.RocfuseError, match="share of alarms with groups"):
            call(table, group=np.arange(3000) // 50)


def test_it_needs_no_labels():
    rng = np.random.default_rng(3)
    label = rng.random(4000) < 0.1
    table = {name: rng.normal(size=4000) + label for name in "abc"} | {"label": label}
    fit = rocfuse.combine(table, label="label", estimator="independent")
    pool = {name: rng.normal(size=5000) for name in "abc"}
    rule = fit.rule(0.05).recalibrate(pool, max_alarm_rate=0.02)
    allowed = int((binom.cdf(np.arange(5000), 5000, 0.02) <= 0.05).sum()) - 1
    assert rule.predict(pool).sum() == allowed
    assert "false alarms at most" not in str(rule)
    assert rule.check({name: rng.normal(size=50_000) for name in "abc"}).verdict == "holds"
    assert rule.check({name: rng.normal(size=5000) + 0.3 for name in "abc"}).verdict == "broken"
    measured = rule.recalibrate(pool, confidence=None)
    assert measured.predict(pool).sum() == 100 and measured.certificate is None


@pytest.mark.filterwarnings("ignore:Left out")
def test_a_tables_unlabelled_rows_count_as_cases():
    world = WORLDS["common"]
    table = world.table(100_000, np.random.default_rng(4), flagged=0.004, others=0.004)
    rule = rocfuse.combine(table, **FITTING).rule(max_alarm_rate=0.005)
    assert rule.certificate.cases > 20_000 and 0.002 < world.alarm_rate(rule) <= 0.005
    few = take(table, ~np.isnan(table["label"]))
    with pytest.raises(rocfuse.RocfuseError, match="at least 598 unseen cases"):
        rocfuse.combine(few, **FITTING).rule(max_alarm_rate=0.005)


def test_known_probabilities_need_a_prevalence():
    known = rocfuse.from_rates(tpr=[0.9, 0.8], fpr=[0.1, 0.2])
    with pytest.raises(rocfuse.RocfuseError, match="prevalence="):
        known.rule(max_alarm_rate=0.1)
    # Both fire on 0.1 * 0.72 + 0.9 * 0.02 = 9% of cases, of which 80% are positive.
    rule = known.rule(max_alarm_rate=0.1, prevalence=0.1, daily_volume=2000)
    assert rule.text == "Y1 AND Y2"
    assert "180 alerts a day, with a precision of 80%" in " ".join(str(rule).split())


def test_the_command_speaks_in_alerts_a_day(cli):
    world = WORLDS["rare"]
    pl.DataFrame(world.rows(60_000, np.random.default_rng(5))).drop("chance").write_csv("t.csv")
    fit = "fit t.csv --label label --estimator independent --daily-volume 10000 -o rule.json --json"
    for aim in ("--max-alarm-rate 4%", "--max-fpr 2%"):
        workload = json.loads(cli(*f"{fit} {aim}".split()).out)["rule"]["workload"]
        rule = rocfuse.load("rule.json")
        rate = world.alarm_rate(rule)
        assert workload["alerts_a_day"] == pytest.approx(10_000 * rate, rel=0.1)
        assert workload["precision"] == pytest.approx(0.03 * world.rates(rule)[1] / rate, rel=0.1)
        assert f"{workload['alerts_a_day']:.0f} alerts a day" in " ".join(str(rule).split())
    assert "above 0" in cli(*fit.split(), "--max-fpr", "2%", "--daily-volume", "-1").err
