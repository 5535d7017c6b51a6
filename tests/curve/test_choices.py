"""Operating points, hulls, reversals and repairs, and the rules that they yield."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import ConvexHull
from scipy.stats import beta

import rocfuse
from tests.worlds import SECTION_4_4, points


def two_scores(seed, rows=600):
    """`wide` has the larger area; `sharp` is better where false alarms are costly."""
    rng = np.random.default_rng(seed)
    label = np.arange(rows) % 2 == 0
    sharp = rng.normal(size=rows) + 6 * (label & (rng.random(rows) < 0.45))
    return {
        "label": label,
        "wide": (rng.normal(size=rows) + 1.3 * label).round(2),
        "sharp": sharp.round(2),
    }


def curves(rows):
    return [rocfuse.roc(rows["label"], rows[name], name=name) for name in ("wide", "sharp")]


def rates(rule, rows, tmp_path):
    rule.save(tmp_path / "rule.json")
    alarm = rocfuse.load(tmp_path / "rule.json").alarm_probability(rows)
    return alarm[~rows["label"]].mean(), alarm[rows["label"]].mean()


def test_the_larger_area_can_be_the_worse_choice():
    wide, sharp = curves(two_scores(0))
    assert wide.auc > sharp.auc
    assert sharp.cheapest(10, 1).cost < wide.cheapest(10, 1).cost
    ranges = rocfuse.best_ranges([wide, sharp])
    assert ranges.by_fpr[0].names == ranges.by_slope[-1].names == ("sharp",)
    for lead in ranges.by_slope:
        slope = (lead.low + min(lead.high, lead.low + 1)) / 2
        costs = {c.name: (slope * c.fpr + 1 - c.tpr).min() for c in (wide, sharp)}
        assert min(costs, key=costs.get) in lead.names
    for lead in ranges.by_fpr:
        for fpr in np.linspace(lead.low, lead.high, 5)[1:-1]:
            assert (
                max((wide, sharp), key=lambda c: c.at(fpr, randomize=True).tpr).name in lead.names
            )


def test_costs_follow_langdons_formula():
    curve = curves(two_scores(1))[0]
    point = curve.cheapest(false_alarm_cost=2, miss_cost=7, prevalence=0.1)
    assert point.cost == pytest.approx((0.9 * 2 * curve.fpr + 0.1 * 7 * (1 - curve.tpr)).min())
    assert point.slope == pytest.approx(2 / 7 * 0.9 / 0.1)
    rows = two_scores(1)
    errors = [((rows["wide"] >= cut) != rows["label"]).mean() for cut in rows["wide"]]
    assert curve.least_error().cost == pytest.approx(min(errors))


@pytest.mark.parametrize(("prevalence", "word"), [(0.001, "never"), (0.999, "always")])
def test_a_trivial_cheapest_choice_warns(prevalence, word):
    with pytest.warns(rocfuse.RocfuseWarning, match=f"{word} alarm"):
        rocfuse.roc([0, 1, 1, 0, 1, 0, 1], [7, 6, 5, 1, 3, 2, 0]).least_error(prevalence)


@pytest.mark.parametrize("seed", range(4))
def test_every_point_of_the_joint_hull_is_realised(seed, tmp_path):
    rows = two_scores(seed)
    wide, sharp = curves(rows)
    hull = wide.hull(sharp)
    every = np.r_[points(wide), points(sharp), [[1, 0]]]
    assert hull.auc == pytest.approx(ConvexHull(every).volume)
    names = set()
    for budget in (hull.fpr[1:] + hull.fpr[:-1])[1:-1] / 2:
        rule = hull.rule(max_fpr=budget, randomize=True)
        assert_allclose(
            rates(rule, rows, tmp_path), (budget, np.interp(budget, hull.fpr, hull.tpr))
        )
        names.add(tuple(rule.detectors))
    assert ("sharp", "wide") in names


def test_a_bad_score_is_reported_and_never_flipped():
    rows = two_scores(0)
    with pytest.warns(rocfuse.RocfuseWarning, match="worse than chance.*direction='lower'"):
        curve = rocfuse.roc(rows["label"], -rows["wide"])
    assert curve.auc < 0.5
    assert_allclose(points(curve.reversed()), 1 - points(curve)[::-1], atol=1e-12)
    assert curve.reversed().youden().rule().text.startswith("score <= ")


def two_sided(seed):
    rng = np.random.default_rng(seed)
    label = np.arange(2000) % 2 == 0
    return {"label": label, "score": (rng.normal(size=2000) * np.where(label, 3, 1)).round(1)}


@pytest.mark.filterwarnings("ignore:.* is worse than chance")
def test_selective_reversal_lifts_what_lies_under_the_diagonal(tmp_path):
    rows = two_sided(0)
    curve = rocfuse.roc(rows["label"], rows["score"])
    lifted = curve.reversed(selective=True)
    assert (curve.tpr < curve.fpr - 0.1).any() and (lifted.tpr >= lifted.fpr - 1e-12).all()
    for budget in (0.1, 0.6, 0.9):
        rule = lifted.rule(max_fpr=budget)
        assert_allclose(rates(rule, rows, tmp_path), (rule.fpr, rule.tpr))


def test_flach_and_wu_on_the_papers_example():
    score = [4, 3, 2, 1] * 2  # patterns 11, 01, 10, 00
    label = [1] * 4 + [0] * 4
    count = [600, 0, 300, 100, 99, 400, 1, 500]
    curve = rocfuse.roc(label, score, count=count)
    assert_allclose(points(curve)[2], (0.499, 0.6))
    point = curve.mirrored(3)
    assert (point.fpr, point.tpr) == pytest.approx((0.1, 0.9))
    assert point.rule().predict([4, 3, 2, 1]).tolist() == [1, 0, 1, 0]
    repaired = curve.repaired(label, score, weight=count)
    optimal = rocfuse.from_distribution(**SECTION_4_4).curve
    assert (np.interp(repaired.fpr, optimal.fpr, optimal.tpr) >= repaired.tpr - 1e-12).all()
    assert curve.auc < repaired.auc < optimal.auc


@pytest.mark.filterwarnings("ignore:.* is worse than chance")
def test_a_repair_is_kept_only_where_validation_confirms_it():
    rows, validation, test = map(two_sided, range(3))
    curve = rocfuse.roc(rows["label"], rows["score"])
    assert curve.repaired(validation["label"], validation["score"]).auc > curve.auc + 0.15
    assert curve.repaired(validation["score"] > 0, validation["score"]).auc == curve.auc
    rule = curve.repaired(validation["label"], validation["score"]).rule(max_fpr=0.3)
    with pytest.warns(rocfuse.RocfuseWarning, match="do not certify the budget"):
        rule = rule.certify(test)
    false_alarms = rule.predict(test)[~test["label"]].sum()
    assert rule.certificate.fpr_upper == pytest.approx(
        beta.ppf(0.95, false_alarms + 1, 1000 - false_alarms)
    )
    assert rule.measured_on == "new" and rule.tpr > 0.6


@pytest.mark.parametrize("direction", ["higher", "lower"])
def test_a_raw_score_certifies_strictly_past_the_order_statistic(direction):
    sign = 1 if direction == "higher" else -1
    curve = rocfuse.roc([0] * 1000 + [1] * 50, sign * np.r_[:1000.0, 990:1040], direction=direction)
    asked = sign * np.array([994.9, 995, 995.1])
    assert curve.rule(0.01, confidence=0.95).predict(asked).tolist() == [0, 0, 1]
    low, gamma, high = curve.rule(0.01, confidence=0.95, randomize=True).alarm_probability(asked)
    assert 0 == low < gamma < high == 1
    with pytest.raises(rocfuse.RocfuseError, match="cannot certify it"):
        curve.hull().rule(0.01, confidence=0.95)


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_the_command_reports_gaps_and_draws(cli, suffix, start):
    rows = two_scores(0)
    rows["wide"][:7] = np.nan
    pl.DataFrame(rows).rename({"sharp": "_$sharp^$"}).fill_nan(None).write_csv("rows.csv")
    result = cli(
        "roc",
        "rows.csv",
        "--label",
        "label",
        "--json",
        "--plot",
        f"roc.{suffix}",
        "--hull",
        "--max-fpr",
        "0.01",
        "-o",
        "rule.json",
    )
    summary = json.loads(result.out)
    assert summary["scores"]["wide"]["empty"] == 7 and "Left out 7 rows" in result.err
    assert summary["scores"]["wide"]["auc"] == rocfuse.auc(rows["label"][7:], rows["wide"][7:])
    assert rocfuse.load("rule.json").detectors == ["_$sharp^$"]
    assert Path(f"roc.{suffix}").read_bytes().startswith(start)


def test_a_plot_holds_what_was_asked_for():
    from matplotlib.figure import Figure

    curve = curves(two_scores(0))[0]
    ax = curve.plot(Figure().add_subplot(), hull=True, band=True, point=curve.youden(), log=True)
    labels = " ".join(ax.get_legend_handles_labels()[1])
    assert all(word in labels for word in ("wide", "hull", "band", "equal cost", "chosen"))
    assert ax.get_xscale() == "log"
