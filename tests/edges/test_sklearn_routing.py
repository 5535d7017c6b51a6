"""Weights, groups and other metadata reach whatever asks for them."""

import numpy as np
import pytest
import sklearn
from sklearn.datasets import make_classification
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rocfuse import RocfuseError, RocfuseWarning
from rocfuse.sklearn import NeymanPearsonClassifier, detection_scorer

X, Y = make_classification(600, 5, random_state=0)
GROUPS = np.arange(600) // 2
WEIGHT = np.where(Y, 4.0, 1.0)
LINEAR = [("linear", LogisticRegression())]


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.fixture(params=[False, True], ids=["routing off", "routing on"])
def either_way(request):
    with sklearn.config_context(enable_metadata_routing=request.param):
        yield


def classifier(estimators=LINEAR, **options):
    return NeymanPearsonClassifier(estimators, 0.2, estimator="independent", **options)


def fitted_on_all_rows(base, **metadata):
    model = classifier([("base", base)], holdout="cv", cv=2)
    return model.fit(X, Y, **metadata).estimators_[0]


def is_by_group(model):
    return "groups are independent" in model.rule_.certificate.assumes


def test_weights_reach_a_base_model(either_way):
    found = fitted_on_all_rows(LogisticRegression(), sample_weight=list(WEIGHT), groups=GROUPS)
    assert found.coef_ == pytest.approx(LogisticRegression().fit(X, Y, WEIGHT).coef_)


def test_weights_reach_the_last_step_of_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), make_pipeline(LogisticRegression()))
    found = fitted_on_all_rows(pipeline, sample_weight=WEIGHT)
    expected = LogisticRegression().fit(StandardScaler().fit_transform(X), Y, WEIGHT)
    assert found[-1][-1].coef_ == pytest.approx(expected.coef_)


def test_a_model_that_takes_no_weights_gets_a_warning():
    with pytest.warns(RocfuseWarning, match="'base' takes no sample_weight"):
        fitted_on_all_rows(KNeighborsClassifier(), sample_weight=WEIGHT)


def test_other_metadata_needs_routing():
    with pytest.raises(RocfuseError, match="'trust'.*enable_metadata_routing"):
        classifier().fit(X, Y, trust=WEIGHT)


def test_each_step_gets_what_it_requests(routing):
    pipeline = make_pipeline(
        StandardScaler().set_fit_request(sample_weight=True),
        LogisticRegression().set_fit_request(sample_weight=False),
    )
    found = fitted_on_all_rows(pipeline, sample_weight=WEIGHT)
    assert found[0].mean_ == pytest.approx(np.average(X, axis=0, weights=WEIGHT))
    assert found[1].coef_ == pytest.approx(LogisticRegression().fit(found[0].transform(X), Y).coef_)


def test_a_model_may_decline_weights(routing):
    base = LogisticRegression().set_fit_request(sample_weight=False)
    found = fitted_on_all_rows(base, sample_weight=WEIGHT)
    assert found.coef_ == pytest.approx(LogisticRegression().fit(X, Y).coef_)


def test_scikit_learns_own_refusals_stand(routing):
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    with pytest.raises(UnsetMetadataPassedError):
        fitted_on_all_rows(pipeline, sample_weight=WEIGHT)
    with pytest.raises(TypeError, match="trust"):
        classifier().fit(X, Y, trust=WEIGHT)


def test_metadata_follows_its_rows(routing):
    notes = []

    class Checking(LogisticRegression):
        def fit(self, X, y, first=None, note=None):
            assert list(first) == list(X[:, 0])
            notes.append(note)
            return super().fit(X, y)

    base = Checking().set_fit_request(first="column", note=True)
    classifier([("splitter", base)], cv=2).fit(X, Y, column=list(X[:, 0]), note="whole")
    assert notes == ["whole"] * 3


def test_groups_reach_a_search_that_is_a_base_model(routing):
    search = GridSearchCV(LogisticRegression(), {"C": [1]}, cv=GroupKFold(2), error_score="raise")
    assert is_by_group(classifier([("search", search)], cv=2).fit(X, Y, groups=GROUPS))


def test_groups_that_the_splitter_requests_under_another_name_count(routing):
    cv = GroupKFold(2).set_split_request(groups="patient")
    found = classifier(cv=cv).fit(X, Y, patient=GROUPS)
    expected = classifier(cv=GroupKFold(2)).fit(X, Y, groups=GROUPS)
    assert found.rule_.certificate == expected.rule_.certificate


@pytest.mark.parametrize("bases", [None, LINEAR])
def test_a_search_over_a_pipeline_hands_on_groups_and_weights(routing, bases):
    pipeline = make_pipeline(
        StandardScaler().set_fit_request(sample_weight=False),
        classifier(bases).set_fit_request(sample_weight=True),
    )
    search = GridSearchCV(
        pipeline,
        {"neymanpearsonclassifier__max_fpr": [0.2]},
        scoring=detection_scorer(0.2).set_score_request(sample_weight=False),
        cv=GroupKFold(2),
        error_score="raise",
    )
    search.fit(X, Y, groups=GROUPS, sample_weight=WEIGHT)
    scaled = StandardScaler().fit_transform(X)
    expected = classifier(bases).fit(scaled, Y, WEIGHT, groups=GROUPS)
    assert is_by_group(search.best_estimator_[-1])
    assert search.decision_function(X) == pytest.approx(expected.decision_function(scaled))


def test_cross_validate_hands_on_groups(either_way):
    found = cross_validate(
        classifier(cv=GroupKFold(2)),
        X,
        Y,
        cv=2,
        params={"groups": GROUPS},
        return_estimator=True,
        error_score="raise",
    )
    assert all(map(is_by_group, found["estimator"]))


def test_a_pipeline_hands_on_groups_by_the_name_of_the_step():
    pipeline = make_pipeline(StandardScaler(), classifier())
    assert is_by_group(pipeline.fit(X, Y, neymanpearsonclassifier__groups=GROUPS)[-1])


def test_a_search_that_keeps_its_groups_is_told_how_to_hand_them_on():
    model = classifier(cv=GroupKFold(2))
    search = GridSearchCV(model, {"max_fpr": [0.2]}, cv=GroupKFold(2), error_score="raise")
    with pytest.raises(RocfuseError, match="enable_metadata_routing"):
        search.fit(X, Y, groups=GROUPS)
