import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

import rocfuse
from tests.worlds import TABLE_1A, mixed_table, take


@pytest.fixture(scope="module")
def rule():
    return rocfuse.combine(mixed_table(6000), label="label", estimator="independent").rule(
        max_fpr=0.05
    )


def test_rates_and_verdicts(rule):
    rows = mixed_table(20_000, seed=1)
    result, alarm = rule.check(rows), rule.predict(rows)[rows["label"] == 0]
    assert (result.verdict, result.fpr, result.findings) == ("holds", alarm.mean(), ())
    assert result.fpr_interval == pytest.approx(
        tuple(binomtest(alarm.sum(), len(alarm)).proportion_ci())
    )
    assert rule.check(take(rows, slice(30))).verdict == "too few rows to tell"
    assert rule.check(rows | {"score": rows["score"] + 1}).verdict == "broken"


def test_a_steady_stream_is_left_in_peace(rule):
    results = [rule.check(mixed_table(rows, seed)) for seed in range(1, 21) for rows in (15, 800)]
    assert sum(bool(result.findings) or result.verdict == "broken" for result in results) <= 1


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        (lambda rows: {"score": rows["score"] + 0.7}, "'score' has drifted"),
        (lambda rows: {"score": rows["score"] + 1.5}, "alarm rate has shifted"),
        (lambda rows: {"reversed": [None] * 2000}, "'reversed' has gone silent"),
        (lambda rows: {"flag": [False] * 2000}, "'flag' has gone silent"),
        (lambda rows: {"grade": np.r_[9, rows["grade"][1:]]}, "'grade' has the value 9 (1 row)"),
    ],
)
def test_shifts_are_found_without_labels(rule, change, finding):
    rows = mixed_table(2000, seed=1)
    del rows["label"]
    with pytest.warns(rocfuse.RocfuseWarning, match="no label column"):
        result = rule.check(rows | change(rows))
    assert result.verdict is None and any(finding in text for text in result.findings)
    assert sum(text.startswith("Detector") for text in result.findings) == 1


def test_fewer_positives_are_no_drift(rule):
    rows = mixed_table(5000, seed=1)
    result = rule.check(take(rows, rows["label"] == 0))
    assert result.tpr is None and not any("Detector" in text for text in result.findings)


def test_the_command_exits_with_1_when_broken(cli, rule):
    rule.save("rule.json")
    for shift, status in ((0, 0), (1, 1)):
        pl.DataFrame(mixed_table(3000, 1)).with_columns(pl.col("score") + shift).write_csv(
            "new.csv"
        )
        assert cli("check", "rule.json", "new.csv").status == status
    assert json.loads(cli("check", "rule.json", "new.csv", "--json").out)["verdict"] == "broken"


def test_an_id_gives_the_same_verdict_in_any_order_or_batch():
    rule = rocfuse.from_distribution(**TABLE_1A).rule(max_fpr=0.13, randomize=True)
    rows = {"Y1": np.ones(3000), "Y2": np.ones(3000), "case": np.arange(3000)}
    alarm, some = rule.predict(rows, id="case"), np.random.default_rng(0).permutation(3000)[:500]
    assert alarm.mean() == pytest.approx(0.3, abs=0.03)
    assert (rule.predict(take(rows, some), id=some.astype(str)) == alarm[some]).all()


def test_each_aim_is_held_to_its_own_promise():
    combination = rocfuse.combine(mixed_table(3000), label="label", estimator="independent")
    rows = mixed_table(20_000, seed=1)
    lost = rows | {"label": np.random.default_rng(5).permutation(rows["label"])}
    for aim in ({"min_precision": 0.7}, {"min_tpr": 0.7}):
        rule = combination.rule(**aim)
        assert (rule.check(rows).verdict, rule.check(lost).verdict) == ("holds", "broken")


def test_a_rule_without_a_budget_or_with_an_uneven_split_is_left_in_peace():
    rows, upsets = mixed_table(10_000, seed=99), 0
    for seed in range(15):
        combination = rocfuse.combine(
            mixed_table(900, seed), label="label", estimator="independent"
        )
        result = combination.rule(false_alarm_cost=1, miss_cost=5, confidence=None).check(rows)
        upsets += result.verdict == "broken" or any(
            "alarm rate" in text for text in result.findings
        )
    assert upsets <= 1
