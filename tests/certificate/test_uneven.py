"""Labels that were drawn with known, uneven chances."""

import pickle

import numpy as np
import pytest
from scipy.stats import binomtest

import rocfuse
from tests.worlds import Traffic, take, tolerated

WORLD = Traffic()
TIED = Traffic(detectors=4, false_alarms=0.06)
COMMON = Traffic(prevalence=0.4)
ROLES = {"label": "label", "count": "cases", "label_probability": "chance"}
FITTING = ROLES | {"estimator": "independent"}
RISK = 0.2  # so that a few trials can tell a valid bound from one that is not
DESIGNS = {
    "flagged": (WORLD, {"others": 0.05}),
    "flagged, heavy ties": (TIED, {"others": 0.05}),
    "unlabelled rows dropped": (WORLD, {"others": 0.05, "unlabelled": False}),
    "few labels": (WORLD, {"flagged": 0.1, "others": 0.003}),
    "even": (COMMON, {"flagged": 0.02, "others": 0.02}),
    "alarms seldom labelled": (WORLD, {"flagged": 0.02, "others": 0.5}),
}


def trials(quick, slow):
    return pytest.mark.parametrize("trials", [quick, pytest.param(slow, marks=pytest.mark.slow)])


def check_bounds(world, rules, trials):
    false = np.sum([world.false_bounds(rule) for rule in rules], axis=0)
    assert (false <= tolerated(trials, RISK)).all(), false


@trials(12, 150)
@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.filterwarnings('ignore:Only "never alarm"')
def test_a_recalibrated_rule_keeps_both_bounds(design, trials):
    world, chances = DESIGNS[design]
    rng = np.random.default_rng(0)
    draft = world.draft(0.02)
    options = ROLES | {"confidence": 1 - RISK, "randomize": True}
    rules = [
        draft.recalibrate(world.table(60_000, rng, **chances), **options) for _ in range(trials)
    ]
    check_bounds(world, rules, trials)
    assert np.mean([world.rates(rule)[0] for rule in rules]) > 0.5 * 0.02


@trials(8, 100)
@pytest.mark.parametrize("design", ["flagged", "flagged, heavy ties", "unlabelled rows dropped"])
@pytest.mark.parametrize("aim", [{"max_fpr": 0.01}, {"min_tpr": 0.6}], ids=str)
def test_a_fitted_rule_keeps_both_bounds(design, aim, trials):
    world, chances = DESIGNS[design]
    rng = np.random.default_rng(1)
    fits = [rocfuse.combine(world.table(60_000, rng, **chances), **FITTING) for _ in range(trials)]
    check_bounds(world, [fit.rule(**aim, confidence=1 - RISK) for fit in fits], trials)


@trials(6, 100)
@pytest.mark.parametrize("design", DESIGNS)
def test_the_intervals_of_a_check_cover(design, trials):
    world, chances = DESIGNS[design]
    rng = np.random.default_rng(2)
    rule = world.draft(0.02)
    tables = [world.table(60_000, rng, **chances) for _ in range(trials)]
    checks = [rule.check(table, 1 - 2 * RISK, **ROLES) for table in tables]
    ends = np.array([[check.fpr_interval, check.tpr_interval] for check in checks])
    true = np.array(world.rates(rule))
    assert ((ends[..., 0] > true).sum(axis=0) <= tolerated(trials, RISK)).all()
    assert ((ends[..., 1] < true).sum(axis=0) <= tolerated(trials, RISK)).all()
    assert np.mean([check.fpr for check in checks]) == pytest.approx(true[0], rel=0.2)
    assert sum(bool(check.findings) for check in checks) <= 1


@trials(12, 150)
def test_a_ranking_that_guesses_wrong_costs_no_validity(trials):
    """It was fitted where nearly every alarm was true, and now hardly any is."""
    world = Traffic(prevalence=0.001)
    rng = np.random.default_rng(3)
    draft = rocfuse.combine(COMMON.table(20_000, rng), **FITTING).rule(0.02)
    tables = [world.table(60_000, rng, flagged=0.2, others=0.01) for _ in range(trials)]
    rules = [draft.recalibrate(table, confidence=1 - RISK, randomize=True) for table in tables]
    check_bounds(world, rules, trials)


def test_positives_that_have_grown_common_cost_little_of_the_budget():
    rng = np.random.default_rng(12)
    draft = WORLD.draft(0.02)
    tables = [COMMON.table(60_000, rng, flagged=0.02, others=0.02) for _ in range(10)]
    rules = [draft.recalibrate(table, **ROLES, randomize=True) for table in tables]
    assert np.mean([COMMON.rates(rule)[0] for rule in rules]) > 0.55 * 0.02


def test_equal_chances_give_the_binomial_bounds():
    rule = WORLD.draft(0.05)
    rows = WORLD.rows(40_000, np.random.default_rng(4), flagged=0.1, others=0.1, unlabelled=False)
    result = rule.check(rows, label_probability="chance")
    for label, interval in enumerate([result.fpr_interval, result.tpr_interval]):
        alarm = rule.predict(rows)[rows["label"] == label]
        exact = binomtest(alarm.sum(), len(alarm)).proportion_ci()
        assert interval == pytest.approx(tuple(exact), rel=1e-3)


@pytest.mark.parametrize("design", ["flagged", "few labels", "even"])
@pytest.mark.filterwarnings("ignore:These rows do not certify")
def test_unlabelled_rows_tighten_the_bound(design):
    world, chances = DESIGNS[design]
    rng = np.random.default_rng(5)
    rule = rocfuse.combine(world.table(20_000, rng), **FITTING).rule(0.01)
    bounds = []
    for _ in range(8):
        table = world.table(60_000, rng, **chances)
        both = table, take(table, ~np.isnan(table["label"]))
        bounds.append([rule.certify(each).certificate.fpr_upper for each in both])
    kept, dropped = np.mean(bounds, axis=0) - world.rates(rule)[0]
    assert kept < 0.95 * dropped


@pytest.mark.parametrize("estimator", ["auto", "counts", "independent"])
def test_the_ranking_uses_the_weights(estimator):
    """Y1 is the better detector, but all of its false alarms were labelled."""
    y1, y2, label, cases, chance = np.array(
        [
            [1, 0, 0, 2000, 1],
            [1, 0, 1, 400, 1],
            [0, 1, 0, 400, 0.1],
            [0, 1, 1, 200, 1],
            [0, 0, 0, 9400, 0.1],
            [0, 0, 1, 400, 1],
        ]
    ).T
    table = {"Y1": y1, "Y2": y2, "label": label, "cases": cases, "chance": chance}
    fit = rocfuse.combine(table, **ROLES, estimator=estimator, holdout=0)
    ratios = np.exp(fit.score({"Y1": [1, 0], "Y2": [0, 1]}))
    assert ratios[0] > 2 * ratios[1]
    if estimator == "counts":
        assert ratios == pytest.approx([0.4 / 0.02, 0.2 / 0.04])


@pytest.mark.parametrize(
    "options",
    [
        {"min_precision": 0.5},
        {"false_alarm_cost": 1, "miss_cost": 5},
        {"max_fpr": 0.01, "max_terms": 6},
        {"max_fpr": 0.01, "compact": True},
        {"max_alarm_rate": 0.03},
    ],
    ids=str,
)
def test_every_kind_of_rule_can_be_made(options):
    table = WORLD.table(400_000, np.random.default_rng(6), others=0.05)
    rule = rocfuse.combine(table, **FITTING).rule(**options, confidence=0.999)
    assert WORLD.false_bounds(rule) == (False, False)
    assert (rule.fpr, rule.tpr) == pytest.approx(WORLD.rates(rule), rel=0.15)


def test_other_splits_use_the_chances_too():
    rng = np.random.default_rng(7)
    rows = WORLD.rows(100_000, rng, others=0.05)
    options = {"label": "label", "label_probability": "chance", "estimator": "independent"}
    for more in (
        {"holdout": "cv"},
        {"holdout": 0.5},
        {"holdout": WORLD.rows(60_000, rng, others=0.02)},
        {"time": np.arange(100_000)},
    ):
        fit = pickle.loads(pickle.dumps(rocfuse.combine(rows, **options, **more)))
        rule = fit.rule(0.02, confidence=0.99)
        assert WORLD.false_bounds(rule) == (False, False) and WORLD.rates(rule)[1] > 0.5
        assert rule.certificate.exact == (more.get("holdout") != "cv")


@pytest.mark.parametrize("split", [{"holdout": "cv"}, {"time": "day"}, {}], ids=str)
def test_every_split_looks_at_the_unlabelled_rows(split):
    rng = np.random.default_rng(13)
    rows = WORLD.rows(60_000, rng, others=0.2) | {"day": np.arange(60_000) // 100}
    options = {"label": "label", "label_probability": "chance", "detectors": list(WORLD.patterns)}
    options |= {"estimator": "independent", **split}
    with pytest.raises(rocfuse.RocfuseError, match="Far fewer of the rows"):
        rocfuse.combine(rows | {"chance": rows["chance"].clip(0.9)}, **options).rule(0.02)
    pending = (rows["chance"] == 1) & (rng.random(60_000) < 0.5)
    fit = rocfuse.combine(rows | {"label": np.where(pending, np.nan, rows["label"])}, **options)
    with pytest.warns(rocfuse.RocfuseWarning, match="should have a label"):
        assert WORLD.rates(fit.rule(0.04, confidence=0.99))[0] <= 0.04
    only_flagged = WORLD.rows(60_000, rng, flagged=0.5, others=0) | {"day": rows["day"]}
    rule = rocfuse.combine(only_flagged, **options).rule(max_alarm_rate=0.03, confidence=0.99)
    assert WORLD.alarm_rate(rule) <= 0.03


def test_a_second_table_may_have_chances_of_its_own():
    rng = np.random.default_rng(14)
    first, second = WORLD.rows(5000, rng), WORLD.rows(100_000, rng, others=0.05, unlabelled=False)
    del first["chance"]
    second["label_probability"] = second.pop("chance")
    fit = rocfuse.combine(first, label="label", holdout=second, estimator="independent")
    assert WORLD.rates(fit.rule(min_tpr=0.8, confidence=0.99))[1] >= 0.8
    assert WORLD.rates(fit.rule(max_fpr=1))[1] > 0.9
    assert fit.evaluate(second).auc == fit.unseen_curve.auc
    with pytest.warns(rocfuse.RocfuseWarning, match="chances of a label"):
        assert rocfuse.count(second, label="label").detectors == list(WORLD.patterns)


def test_no_chance_where_the_rule_could_alarm_is_refused():
    table = WORLD.table(50_000, np.random.default_rng(8), others=0)
    barred = table["cases"][table["chance"] == 0].sum()
    draft = WORLD.draft(0.02)
    for call in (
        lambda: rocfuse.combine(table, **FITTING).rule(0.02),
        lambda: draft.recalibrate(table, **ROLES),
        lambda: draft.check(table, **ROLES),
        lambda: draft.certify(table, label_probability="chance"),
    ):
        with pytest.raises(rocfuse.RocfuseError, match=f"Label a random sample of the {barred:,}"):
            call()


def test_no_chance_elsewhere_counts_at_its_worst():
    rule = WORLD.draft(0.02)
    rows = WORLD.rows(20_000, np.random.default_rng(9))
    quiet = sum(rows[name] for name in WORLD.patterns) == 0
    rows |= {"chance": 1 - quiet, "label": np.where(quiet, np.nan, rows["label"])}
    with pytest.warns(rocfuse.RocfuseWarning, match="no chance of a label"):
        result = rule.check(rows, label_probability="chance")
    alarm = rule.predict(rows)
    false, true = (alarm[rows["label"] == label] for label in (0, 1))
    assert result.fpr_interval[1] == pytest.approx(
        binomtest(false.sum(), len(false)).proportion_ci().high, rel=1e-3
    )
    assert result.tpr_interval[0] == pytest.approx(
        binomtest(true.sum(), len(true) + quiet.sum()).proportion_ci().low, rel=1e-3
    )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: {"chance": 1 / t["chance"]}, {}, "A sampling weight of 20 is a chance of 0.05"),
        (lambda t: {"chance": t["chance"] + t["label"] * 0}, {}, "labelled or not"),
        (lambda t: {"chance": t["chance"] * (t["label"] != 1)}, {}, "That row has a label"),
        (lambda t: {"chance": np.minimum(1, 2 * t["chance"])}, {}, "Far fewer of the rows"),
        (lambda t: {"cases": t["cases"] // (1 + np.isnan(t["label"]))}, {}, "leave them all out"),
        (lambda t: {"w": t["chance"]}, {"weight": "w"}, "not both"),
        (lambda t: {"g": range(len(t["label"]))}, {"group": "g"}, "one row of each group"),
    ],
)
def test_chances_that_cannot_be_right_are_refused(change, options, message):
    table = WORLD.table(50_000, np.random.default_rng(10), others=0.05)
    with pytest.raises(rocfuse.RocfuseError, match=message):
        rocfuse.combine(table | change(table), **FITTING, **options).rule(0.02)


@pytest.mark.parametrize("unlabelled", [True, False])
@pytest.mark.filterwarnings('ignore:Only "never alarm"')
def test_the_budget_that_a_refusal_offers_works(unlabelled):
    rng = np.random.default_rng(11)
    table = WORLD.table(5000, rng, flagged=0.2, others=0.02, unlabelled=unlabelled)
    with pytest.raises(rocfuse.RocfuseError, match="set max_fpr to") as refusal:
        WORLD.draft().recalibrate(table, 0.0001, **ROLES)
    offered = float(str(refusal.value).split("set max_fpr to ")[1].split(",")[0])
    assert WORLD.draft().recalibrate(table, offered, **ROLES).certificate.fpr_upper == offered
