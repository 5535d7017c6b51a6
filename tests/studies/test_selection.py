import json

import numpy as np
import polars as pl
import pytest

import rocfuse
from rocfuse.studies import subsets
from tests.worlds import tolerated, verdict_table


def xor_and_copies(noise):
    rng = np.random.default_rng(0)
    left, right, *rest = rng.integers(0, 2, (2 + noise, 2500))
    label = (left ^ right) ^ (rng.random(2500) < 0.1)
    good = (rng.random(2500) < 0.1 + 0.7 * label).astype(int)
    table = {"left": left, "right": right, "good": good, "copy": good, "label": label}
    return table | {f"noise{n}": column for n, column in enumerate(rest)}


@pytest.mark.parametrize("noise", [1, 4])
def test_it_keeps_an_xor_pair_and_drops_a_copy(noise):
    full = rocfuse.combine(xor_and_copies(noise), label="label", estimator="counts")
    selection = full.select(max_fpr=0.03)
    assert set(selection.detectors) in ({"left", "right", "good"}, {"left", "right", "copy"})
    gains = {gain.detector: gain for gain in selection.gains}
    assert gains["left"].interval[0] > 0.2 and gains["copy"].gain == 0
    assert [len(subset.detectors) for subset in selection.subsets] == list(range(1, 5 + noise))
    assert selection.combination()._sides.held is full._sides.held


def test_prices_pick_the_cheaper_copy(cli):
    pl.DataFrame(xor_and_copies(0)).write_csv("cases.csv")
    arguments = (
        "--label label --max-fpr 0.03 --prices left=1,right=1,good=2,copy=9 -o rule.json --json"
    )
    result = json.loads(cli("select", "cases.csv", *arguments.split()).out)
    assert result["chosen"] == ["left", "right", "good"]
    assert sorted(rocfuse.load("rule.json").detectors) == sorted(result["chosen"])


def test_the_held_out_rows_have_no_say():
    train = verdict_table(400, 3)
    reports = {
        str(
            rocfuse.combine(
                train, label="label", estimator="counts", holdout=verdict_table(300, 3, seed)
            ).select(0.1)
        )
        for seed in (1, 2)
    }
    assert len(reports) == 1


def test_the_certificate_survives_picking_one_of_many(monkeypatch):
    """All 30 are just over budget, so any that passes is a failure. Scoring is cut to a glance."""

    def own_output(trials, subset):
        return trials._patterns.levels[sorted(subset)].mean(axis=0)[trials.test.pattern]

    monkeypatch.setattr(subsets.Trials, "_out_of_fold", own_output)
    monkeypatch.setattr(subsets, "RETRIED", 1)
    monkeypatch.setattr("rocfuse.studies.resampling.RESAMPLES", 2)
    monkeypatch.setattr("rocfuse.studies.subsets._gains", lambda *_: [])
    rng, failures, label = np.random.default_rng(0), 0, np.arange(400) < 100
    for _ in range(200):
        rows = rng.random((400, 30)) < np.where(label, 0.8, 0.105)[:, None]
        chosen = (
            rocfuse.combine(rows, label=label, estimator="counts").select(0.1).combination(size=1)
        )
        failures += chosen.rule(max_fpr=0.1).tpr > 0
    assert failures <= tolerated(200)


def test_repeating_each_groups_rows_does_not_narrow_the_intervals():
    table, widths = verdict_table(200, 2) | {"g": np.arange(200)}, []
    for repeats in (1, 20):
        rows = {name: np.repeat(values, repeats) for name, values in table.items()}
        low, high = (
            rocfuse.combine(rows, label="label", group="g", estimator="counts")
            .select(0.2)
            .subsets[-1]
            .interval
        )
        widths.append(high - low)
    assert widths[1] > 0.6 * widths[0]


def test_folds_do_not_break_a_verdicts_ties():
    """80% detection at 10% false alarms is 40% at 5%."""
    rng, label, found = np.random.default_rng(0), np.arange(1200) % 4 == 0, []
    for _ in range(8):
        said = rng.random(1200) < np.where(label, 0.8, 0.1)
        found.append(rocfuse.combine({"a": said}, label=label).select(0.05).subsets[0].tpr)
    assert np.mean(found) == pytest.approx(0.4, abs=0.05)
