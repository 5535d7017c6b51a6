"""The classifier keeps groups whole, and objects to splits that it cannot honour."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    PredefinedSplit,
    RepeatedKFold,
    ShuffleSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    TimeSeriesSplit,
)
from sklearn.neighbors import KNeighborsRegressor

import rocfuse
from rocfuse import RocfuseError, RocfuseWarning
from rocfuse.sklearn import NeymanPearsonClassifier


def visits(seed, patients=240, each=3):
    """Near-equal visits of each patient. A patient has one class, and the first column hints it."""
    rng = np.random.default_rng(seed)
    ill = rng.random(patients) < 0.4
    traits = rng.normal(size=(patients, 3))
    traits[:, 0] += 1.5 * ill
    patient = rng.permutation(np.repeat(np.arange(patients), each))
    return traits[patient] + rng.normal(0, 0.01, (len(patient), 3)), ill[patient], patient


X, Y, PATIENT = visits(0)
ROWS = np.arange(len(Y))
LINEAR = [("linear", LogisticRegression())]
BY_PATIENT = list(GroupKFold(3).split(X, Y, PATIENT))


def classifier(estimators=LINEAR, **options):
    return NeymanPearsonClassifier(estimators, 0.2, estimator="independent", **options)


class Stranger(LogisticRegression):
    """Its last column is the patient. It fails if it has to score a patient that it has seen."""

    def fit(self, X, y):
        self.patients_ = X[:, -1]
        return super().fit(X[:, :-1], y)

    def predict_proba(self, X):
        assert not np.isin(X[:, -1], self.patients_).any()
        return super().predict_proba(X[:, :-1])


class Alternating:
    """A splitter of the user's own, which ignores groups."""

    def split(self, X, y=None, groups=None):
        odd = np.arange(len(X)) % 2 == 1
        return [(odd, ~odd), (~odd, odd)]


class Fixed:
    def split(self, X, y=None, groups=None):
        return BY_PATIENT


@pytest.mark.parametrize("holdout", ["auto", 0.4, "cv"])
@pytest.mark.parametrize(
    "cv",
    [
        3,
        KFold(3, shuffle=True, random_state=0),
        StratifiedKFold(3),
        GroupKFold(3),
        StratifiedGroupKFold(3),
        Alternating(),
        BY_PATIENT,
        PredefinedSplit(PATIENT % 3),
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_no_base_model_scores_a_group_that_it_saw(cv, holdout):
    model = classifier([("stranger", Stranger())], cv=cv, holdout=holdout)
    model.fit(np.c_[X, PATIENT], Y, groups=PATIENT)
    certifying = ~np.isin(PATIENT, model.estimators_[0].patients_) | (holdout == "cv")
    bounds = model.rule_.certificate
    assert bounds.negatives == len(set(PATIENT[certifying & ~Y]))
    assert bounds.positives == len(set(PATIENT[certifying & Y]))


def test_a_group_with_both_classes_gives_one_case_of_each():
    ward = pd.Series(ROWS // 8).map("ward {}".format)
    model = classifier([("stranger", Stranger())], cv=KFold(3))
    model.fit(np.c_[X, ROWS // 8], Y, groups=ward)
    held = ~np.isin(ROWS // 8, model.estimators_[0].patients_)
    bounds = model.rule_.certificate
    assert bounds.negatives == ward[held & ~Y].nunique()
    assert bounds.positives == ward[held & Y].nunique()


@pytest.mark.parametrize("holdout", ["auto", "cv"])
@pytest.mark.parametrize("prefit", [False, True])
def test_with_nothing_to_fit_it_is_combine_with_groups(prefit, holdout):
    if prefit:
        fitted = LogisticRegression().fit(*visits(1)[:2])
        model = classifier([("linear", fitted)], cv="prefit", holdout=holdout)
        outputs = {"linear": fitted.predict_proba(X)[:, 1]}
    else:
        model = classifier(None, holdout=holdout)
        outputs = {"Y1": X[:, 0], "Y2": X[:, 1], "Y3": X[:, 2]}
    expected = rocfuse.combine(
        outputs, label=Y, group=PATIENT, estimator="independent", holdout=holdout, plan_fpr=0.2
    ).rule(0.2)
    assert model.fit(X, Y, groups=PATIENT).rule_.certificate == expected.certificate
    assert (model.predict(X) == expected.predict(outputs)).all()


@pytest.mark.filterwarnings('ignore:Only "never alarm" fits')  # ties, when no groups are given
def test_the_budget_holds_on_new_groups():
    """Nearest neighbours know a patient again, so only unseen patients test them."""
    near = [("near", KNeighborsRegressor(8, weights="distance"))]
    new, ill, _ = visits(999, patients=3000, each=1)
    spent = {"told": [], "untold": []}
    for seed in range(20):
        x, y, patient = visits(seed, patients=150, each=4)
        for name, groups in (("told", patient), ("untold", None)):
            model = classifier(near, cv=2).fit(x, y, groups=groups)
            spent[name].append(model.predict(new[~ill]).mean())
    # At 95% confidence, more than 3 misses in 20 has a chance of 1.6%.
    assert (np.array(spent["told"]) > 0.2).sum() <= 3
    assert np.mean(spent["told"]) > 0.03
    assert (np.array(spent["untold"]) > 0.2).sum() > 3


@pytest.mark.parametrize(
    ("cv", "words"),
    [
        (GroupKFold(3), "GroupKFold needs groups"),
        (LeaveOneGroupOut(), "LeaveOneGroupOut needs groups"),
        (TimeSeriesSplit(3), "time="),
        (list(TimeSeriesSplit(3).split(X)), "never tests 180 of 720 rows.*time="),
        (ShuffleSplit(1, test_size=0.1, random_state=0), "never tests"),
        (PredefinedSplit(ROWS % 3 - 1), "never tests 240 of 720 rows"),
        ([(ROWS, ROWS)], "also trains on"),
        ([(ROWS[Y], ROWS[~Y]), (ROWS[~Y], ROWS[Y])], "only one class"),
        (Fixed(), r"pass list\(cv.split"),
        ([], "no splits"),
        ([1, 2], "must be a pair"),
        (KFold(700), "fewer folds"),
        (1, "2 or more"),
        ("prefitted", "unknown"),
    ],
)
def test_splits_that_cannot_be_honoured_are_refused(cv, words):
    with pytest.raises(RocfuseError, match=words):
        classifier(cv=cv).fit(X, Y)


@pytest.mark.parametrize("cv", [GroupKFold(3), TimeSeriesSplit(3)])
def test_related_rows_are_refused_without_base_models_too(cv):
    with pytest.raises(RocfuseError, match=type(cv).__name__):
        classifier(None, cv=cv).fit(X, Y)


def test_listed_splits_may_not_part_a_group():
    with pytest.raises(RocfuseError, match="rows of one group"):
        classifier(cv=list(KFold(3).split(X))).fit(X, Y, groups=PATIENT)


@pytest.mark.parametrize("holdout", ["auto", "cv"])
@pytest.mark.parametrize("cv", [BY_PATIENT, PredefinedSplit(PATIENT % 3), Alternating()])
def test_splits_that_may_stand_for_groups_get_a_warning(cv, holdout):
    with pytest.warns(RocfuseWarning, match="groups or time"):
        classifier(cv=cv, holdout=holdout).fit(X, Y)


def test_without_a_certificate_listed_splits_are_honoured_in_full():
    options = {"holdout": 0, "confidence": None}
    listed = classifier(cv=list(KFold(3).split(X)), **options).fit(X, Y)
    made = classifier(cv=KFold(3), **options).fit(X, Y)
    assert (listed.decision_function(X) == made.decision_function(X)).all()


def test_rows_tested_twice_get_a_warning():
    with pytest.warns(RocfuseWarning, match="more than once"):
        classifier(cv=RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)).fit(X, Y)


def test_splits_made_for_more_rows_get_a_warning():
    with pytest.warns(RocfuseWarning, match="beyond the 600"):
        classifier(cv=BY_PATIENT).fit(X[:600], Y[:600], groups=PATIENT[:600])


@pytest.mark.parametrize(
    ("cv", "words"), [(3, "no effect"), ("prefit", "no effect"), (BY_PATIENT, "groups=")]
)
def test_cv_without_base_models_gets_a_warning(cv, words):
    with pytest.warns(RocfuseWarning, match=words):
        classifier(None, cv=cv).fit(X, Y)


def test_a_generator_survives_another_fit_a_clone_and_a_pickle():
    expected = classifier(cv=BY_PATIENT).fit(X, Y, groups=PATIENT).decision_function(X)
    model = classifier(cv=GroupKFold(3).split(X, Y, PATIENT)).fit(X, Y, groups=PATIENT)
    unfitted = classifier(cv=GroupKFold(3).split(X, Y, PATIENT))
    for again in (model, pickle.loads(pickle.dumps(model)), clone(unfitted), unfitted):
        assert (again.fit(X, Y, groups=PATIENT).decision_function(X) == expected).all()


@pytest.mark.parametrize(
    ("groups", "words"),
    [
        (PATIENT[1:], "each of the 720 rows"),
        ("patient", "the column itself"),
        (np.where(ROWS == 7, np.nan, PATIENT), "index 7"),
        ([None, *map(str, PATIENT[1:])], "index 0"),
        (ROWS % 4, "fewer folds"),
    ],
)
def test_bad_groups_are_refused(groups, words):
    with pytest.raises(RocfuseError, match=words):
        classifier(cv=GroupKFold(5)).fit(X, Y, groups=groups)
