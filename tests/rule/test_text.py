import re

import numpy as np
import pytest

import rocfuse
from tests.worlds import TABLE_1A, columns, patterns, verdict_table


def rule_with(rows, truth):
    table = rows | {"label": np.asarray(truth, int)}
    return rocfuse.combine(table, label="label", estimator="counts", holdout=0).rule(
        0, confidence=None
    )


def read(text, row):
    """An independent reader of the printed logic."""
    code = re.sub(r"at least (\d+) of \(([^()]*)\)", r"(sum([\2]) >= \1)", text)
    code = re.sub(r"NOT (Y\d+)", r"(not \1)", code).replace(" = ", " == ").replace("XOR", "^")
    return bool(eval(re.sub("AND|OR|NOT", lambda word: word[0].lower(), code), {}, row))


@pytest.mark.parametrize(
    ("detectors", "truth", "text"),
    [
        (3, lambda y: y.all(axis=1), "Y1 AND Y2 AND Y3"),
        (3, lambda y: y.any(axis=1), "Y1 OR Y2 OR Y3"),
        (3, lambda y: y.sum(axis=1) % 2, "Y1 XOR Y2 XOR Y3"),
        (5, lambda y: y.sum(axis=1) >= 3, "at least 3 of (Y1, Y2, Y3, Y4, Y5)"),
        (3, lambda y: y[:, 0] - y[:, 1] + y[:, 2] >= 1, "at least 2 of (Y1, NOT Y2, Y3)"),
        (4, lambda y: y[:, 3] & (y[:, 0] ^ y[:, 1]), "Y4 AND (Y1 XOR Y2)"),
    ],
)
def test_familiar_logic_is_recognised(detectors, truth, text):
    grid = patterns(detectors)
    assert rule_with(columns(grid), truth(grid)).text == text


@pytest.mark.parametrize("levels", [2, 3])
def test_the_text_is_exactly_the_rule_on_unseen_patterns_too(levels):
    rng = np.random.default_rng(levels)
    grid = patterns(4) if levels == 2 else np.indices((3, 3, 3)).reshape(3, -1).T
    checked = 0
    for _ in range(120):
        rows = grid[rng.integers(0, len(grid), 30)]
        table = columns(rows) | {"label": np.arange(30) % 2}
        combination = rocfuse.combine(table, label="label", estimator="counts", holdout=0)
        rule = combination.rule(rng.uniform(0.1, 0.8), confidence=None)
        if "log" not in rule.text and rule.text != "NEVER":
            said = [
                read(rule.text, {f"Y{n + 1}": int(v) for n, v in enumerate(row)}) for row in grid
            ]
            assert said == rule.predict(grid).tolist(), rule.text
            checked += 1
    assert checked > 100


def test_a_randomized_rule_says_when_it_draws():
    rule = rocfuse.from_distribution(**TABLE_1A).rule(max_fpr=0.15, randomize=True)
    assert rule.text == "Y1 AND NOT Y2; with probability 0.5 when Y1 AND Y2"


@pytest.mark.filterwarnings('ignore:Only "never alarm" fits')
def test_long_logic_becomes_a_ranked_table():
    table = verdict_table(detectors=300)
    rule = rocfuse.combine(table, label="label", estimator="counts").rule(max_fpr=0.05)
    assert "log ratio" in rule.text and len(rule.text.splitlines()) < 15


def test_odd_names_cannot_pass_for_logic_or_steer_the_terminal():
    rule = rule_with({"a OR b": [0, 0, 1, 1], "\x1b[31m": [0, 1, 0, 1]}, [0, 0, 0, 1])
    assert rule.text == '"\\u001b[31m" AND "a OR b"'


@pytest.mark.filterwarnings('ignore:Only "never alarm" fits')
def test_a_threshold_just_above_a_ratio_is_printed_as_such():
    table = verdict_table(600, 30)
    combination = rocfuse.combine(
        table, label="label", estimator="counts", holdout=verdict_table(600, 30, 1)
    )
    assert combination.rule(0.1).text.startswith("log likelihood ratio > 0")
