"""Rows and options that would make a certificate false."""

import json
import warnings

import numpy as np
import pytest

import rocfuse
from tests.worlds import Traffic, columns, mixed_table, take, verdict_table

WORLD = Traffic()
QUICK = {"label": "label", "estimator": "independent"}


def noise(rows, seed, rate=0.3):
    rng = np.random.default_rng(seed)
    return columns(rng.random((rows, 20)) < rate) | {"label": rng.random(rows) < 0.1}


def joined(*tables):
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


@pytest.fixture(scope="module")
def memoriser(tmp_path_factory):
    path = tmp_path_factory.mktemp("rule") / "rule.json"
    fit = rocfuse.combine(noise(6000, 0), label="label", estimator="counts", holdout=0)
    fit.rule(0.01, confidence=None).save(path)
    return rocfuse.load(path)


@pytest.mark.parametrize(
    "rows",
    [
        lambda old: take(old, slice(1, None)),
        lambda old: take(old, slice(300)),
        lambda old: joined(take(old, slice(-1500, None)), noise(4500, 1)),
        lambda old: joined(old, noise(30_000, 1)),
        lambda old: joined(take(old, old["label"]), take(new := noise(6000, 1), ~new["label"])),
        lambda old: rocfuse.count(take(old, slice(3000)), label="label"),
        lambda old: joined(old, old),
    ],
    ids=[
        "less one",
        "a few",
        "a rolling window",
        "a growing table",
        "the positives",
        "counts",
        "twice",
    ],
)
def test_rows_that_overlap_the_fitting_rows_certify_nothing(memoriser, rows):
    rows = rows(noise(6000, 0))
    for call in (memoriser.certify, memoriser.recalibrate):
        with pytest.raises(rocfuse.RocfuseError, match="overlap"):
            call(rows)
    with pytest.warns(rocfuse.RocfuseWarning, match="overlap"):
        memoriser.check(rows)


def test_rows_without_their_labels_still_overlap(memoriser):
    rows = noise(6000, 0)
    del rows["label"]
    with pytest.raises(rocfuse.RocfuseError, match="overlap"):
        memoriser.recalibrate(rows, max_alarm_rate=0.05)


def test_fresh_rows_of_any_size_or_kind_are_not_taken_for_old_ones(memoriser):
    for seed, size in enumerate([100, 2000, 6000, 50_000] * 3, start=1):
        assert memoriser.check(noise(size, seed, rate=[0.1, 0.3, 0.45][seed % 3])).negatives


@pytest.mark.parametrize("size", [80, 200, 600])
def test_one_score_shows_overlap_at_either_precision_and_never_by_its_bins(size):
    def rows(seed):
        rng = np.random.default_rng(seed)
        label = rng.random(size) < 0.5
        return {"score": rng.normal(size=size) + 3 * label, "label": label}

    old = rows(0)
    rule = rocfuse.combine(old, holdout=0, **QUICK).rule(0.2, confidence=None)
    assert all(rule.check(rows(seed)).negatives for seed in range(1, 10))
    with pytest.raises(rocfuse.RocfuseError, match="about 100% of the negatives"):
        rule.certify(old | {"score": old["score"].astype(np.float32)})


def test_overlap_with_the_latest_rows_or_a_second_table_is_noticed():
    table = mixed_table(4000)
    rule = rocfuse.combine(take(table, slice(3000)), time=range(3000), **QUICK).rule(0.1)
    with pytest.warns(rocfuse.RocfuseWarning, match="overlap those that set the rule's threshold"):
        rule.check(take(table, slice(2500, None)))
    with pytest.raises(rocfuse.RocfuseError, match="overlaps the fitting table"):
        rocfuse.combine(take(table, slice(2500)), holdout=take(table, slice(2000, None)), **QUICK)


def test_a_rule_file_does_not_grow_with_the_rows(tmp_path):
    sizes = []
    for rows in (20_000, 80_000):
        rocfuse.combine(mixed_table(rows), **QUICK).rule(0.1).save(tmp_path / "rule.json")
        profile = json.loads((tmp_path / "rule.json").read_text())["profile"]
        sizes.append(len(json.dumps(profile["fitting_rows"])))
    assert sizes[1] < 1.01 * sizes[0] < 20_000


def test_sampling_weights_are_sent_to_label_probability():
    rows = WORLD.rows(20_000, np.random.default_rng(0), others=0.05, unlabelled=False)
    chance = rows.pop("chance")
    with pytest.raises(rocfuse.RocfuseError, match="1 / weight as label_probability="):
        rocfuse.combine(rows, weight=1 / chance, **QUICK).rule(0.05)
    assert rocfuse.combine(rows, label_probability=chance, **QUICK).rule(0.05).certificate.exact


def said(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            call()
        except rocfuse.RocfuseError as refusal:
            return str(refusal)
    return " ".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("flagged", "others", "noticed"),
    [(1, 0.05, True), (0, 1, True), (1, 0.6, True), (0.3, 0.3, False)],
)
def test_labels_that_follow_the_alarms_are_noticed(flagged, others, noticed):
    rule = WORLD.draft(0.02)
    rows = WORLD.rows(30_000, np.random.default_rng(1), flagged=flagged, others=others)
    del rows["chance"]
    for call in (rule.check, rule.certify, rule.recalibrate, lambda t: rocfuse.combine(t, **QUICK)):
        assert ("label_probability=" in said(lambda call=call: call(rows))) == noticed


@pytest.mark.parametrize("aim", [{"min_tpr": 0.7}, {"min_precision": 0.7}, {"max_alarm_rate": 0.2}])
def test_certify_says_when_the_aim_is_missed(aim):
    rule = rocfuse.combine(mixed_table(3000), **QUICK).rule(**aim)
    rows = mixed_table(20_000, seed=1)
    assert rule.certify(rows).certificate
    worse = rows | {"score": rows["score"] + 1, "label": rows["label"][::-1]}
    with pytest.warns(rocfuse.RocfuseWarning, match="They show that the rule misses it"):
        assert "do not certify" in str(rule.certify(worse))


def test_no_way_of_reading_counts_is_ignored():
    table = verdict_table()
    counts = rocfuse.count(table, label="label")
    fit = rocfuse.combine(counts, label="label", positive=True, estimator="counts")
    others = rocfuse.count(verdict_table(seed=1), label="label")
    rule = fit.rule(0.1)
    for call, message in [
        (lambda: rocfuse.combine(counts, positive=0), "took '1' as positive"),
        (lambda: rocfuse.combine(counts, label="Y1", estimator="counts"), "label= has no effect"),
        (lambda: rocfuse.combine(counts, label_probability="p"), "no rows left for label_prob"),
        (lambda: rule.check(others, positive=0), "took '1' as positive"),
        (lambda: rule.check(others, count="n"), "no rows left for count="),
        (lambda: rule.certify(others, group="g"), "no rows left for group="),
        (lambda: fit.evaluate(others, weight="w"), "no rows left for weight="),
        (lambda: fit.report("page.html", rule, max_fpr=0.2), "not both"),
    ]:
        assert message in said(call)


def test_with_groups_the_rate_per_row_is_printed_too():
    """One group in fifty is large, and its negatives fire the detector."""
    rng = np.random.default_rng(2)

    def rows(first):
        group = np.repeat(np.arange(2000), np.where(np.arange(2000) % 50, 1, 20))
        label = group % 5 == 1
        fires = (group % 50 == 0) | (label & (rng.random(len(group)) < 0.9))
        return {"fires": fires, "label": label, "group": group + first}

    new = rows(2000)
    rule = rocfuse.combine(rows(0), group="group", holdout=new, **QUICK).rule(0.05)
    per_row = 40 * 20 / (40 * 20 + 1560)
    assert rule.fpr == 40 / 1600
    assert rule.check(rows(4000)).fpr_per_row == pytest.approx(per_row)
    for result in (rule, rule.certify(rows(4000)), rule.recalibrate(new), rule.check(rows(4000))):
        assert f"at {per_row:.1%} false alarms" in " ".join(str(result).split())
