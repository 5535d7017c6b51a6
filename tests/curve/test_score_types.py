import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

import rocfuse

ORDER = ["low", "mid", "7", "high"]
ORDERED = {
    "pandas": lambda words: pd.Series(pd.Categorical(words, ORDER, ordered=True)),
    "polars": lambda words: pl.Series(words, dtype=pl.Enum(ORDER)),
    "arrow": lambda words: pa.array(pd.Categorical(words, ORDER, ordered=True)),
}


@pytest.mark.parametrize("ordered", ORDERED.values(), ids=ORDERED)
def test_ordered_categories_go_by_their_order(ordered, tmp_path):
    rng = np.random.default_rng(0)
    label = np.arange(400) % 2
    place = rng.binomial(3, 0.25 + 0.4 * label)
    words = [ORDER[n] for n in place]
    curve = rocfuse.roc(label, ordered(words), name="grade")
    assert (
        curve.auc
        == rocfuse.auc(label, ordered(words))
        == pytest.approx(roc_auc_score(label, place))
    )
    assert curve.thresholds[1:].tolist() == ORDER[::-1] and curve.at(max_fpr=0.3).threshold == "7"
    for confidence in (None, 0.9):
        curve.rule(0.3, confidence=confidence).save(tmp_path / "rule.json")
        rule = rocfuse.load(tmp_path / "rule.json")
        with pytest.warns(rocfuse.RocfuseWarning, match="has a missing value"):
            assert rule.predict({"grade": [*words, None]}).tolist() == [*(place >= 2), 0]
    gappy = rocfuse.roc(label, ordered([None, None, *words[2:]]), nan="lowest")
    assert gappy.auc == pytest.approx(roc_auc_score(label, np.r_[-1, -1, place[2:]]))
    assert gappy.rule(1).predict([None, "low"]).tolist() == [1, 1]


def test_categories_in_no_order_are_refused():
    for values in (
        pd.Series(["b", "a"], dtype="category"),
        pl.Series(["b", "a"], dtype=pl.Categorical),
    ):
        with pytest.raises(rocfuse.RocfuseError, match="declare their order"):
            rocfuse.auc([0, 1], values)


HUGE = [2**60, 2**60 + 1, None]


@pytest.mark.parametrize(
    "score",
    [
        HUGE,
        pl.Series(HUGE),
        pl.Series(HUGE, dtype=pl.Int128),
        pd.Series(HUGE, dtype="Int64"),
        pa.array(HUGE),
    ],
    ids=lambda score: type(score).__module__,
)
def test_a_gap_does_not_round_huge_integers(score):
    with pytest.warns(rocfuse.RocfuseWarning, match="Left out 1 row"):
        curve = rocfuse.roc([0, 1, 0], score, nan="drop")
    assert curve.auc == 1 and curve.rule(0).predict(HUGE[:2]).tolist() == [0, 1]


def test_nor_does_it_in_a_file(cli):
    pl.DataFrame({"s": HUGE, "y": [0, 1, 0]}).write_csv("huge.csv")
    found = cli("roc", "huge.csv", "--label", "y", "--max-fpr", "0.1", "--json")
    assert json.loads(found.out)["scores"]["s"]["auc"] == 1


@pytest.mark.parametrize("score", [[2**70, 2**70 + 1], np.array([1, 2], "m8[ns]")], ids=str)
def test_scores_that_must_be_rounded_say_so(score):
    with pytest.warns(rocfuse.RocfuseWarning, match="too finely"):
        assert rocfuse.auc([0, 1], score) == 0.5


@pytest.mark.parametrize("direction", ["higher", "lower"])
@pytest.mark.parametrize("aim", [{}, {"confidence": 0.9}, {"confidence": 0.9, "randomize": True}])
def test_a_float32_score_gets_the_same_verdicts_once_written_as_text(direction, aim):
    label = np.arange(600) % 2
    score = np.random.default_rng(0).normal(label * (1 if direction == "higher" else -1)).round(1)
    curve = rocfuse.roc(label, narrow := score.astype(np.float32), direction=direction)
    for budget in (0.05, 0.1, 0.2, 0.3, 0.4):
        rule = curve.rule(budget, **aim)
        assert (rule.alarm_probability(score) == rule.alarm_probability(narrow)).all()
        assert rule.alarm_probability(score)[label == 0].mean() == pytest.approx(rule.fpr)
