import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import rocfuse
from rocfuse.sklearn import NeymanPearsonClassifier, detection_scorer, partial_auc_scorer
from tests.worlds import mixed_table

X, Y = make_classification(900, 6, random_state=0)
BASES = [("linear", LogisticRegression()), ("bayes", GaussianNB())]


def expected_failures(_):
    reason = "a weight is importance, not a number of rows: folds are drawn over rows"
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@parametrize_with_checks(
    [NeymanPearsonClassifier(confidence=None, holdout=0)], expected_failed_checks=expected_failures
)
@pytest.mark.filterwarnings("ignore:Took .* as the class to detect|.* looks like a leak")
@pytest.mark.filterwarnings('ignore:Only "never alarm" fits')  # some checks use random labels
def test_scikit_learns_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # without it, one check skips
    check(estimator)


def test_base_models_never_see_the_rows_that_certify():
    seen = set()

    class Spy(LogisticRegression):
        def fit(self, X, y):
            seen.update(X[:, 0])
            return super().fit(X, y)

    model = NeymanPearsonClassifier([("spy", Spy())], estimator="independent").fit(X, Y)
    bounds, unseen = model.rule_.certificate, ~np.isin(X[:, 0], list(seen))
    assert unseen.sum() == bounds.negatives + bounds.positives > 270
    assert model.predict(X[unseen & (Y == 0)]).mean() == model.rule_.fpr


def test_prefitted_models_are_used_as_they_are():
    fitted = [(name, clone(model).fit(X[:300], Y[:300])) for name, model in BASES]
    model = NeymanPearsonClassifier(fitted, cv="prefit", estimator="independent").fit(
        X[300:], Y[300:]
    )
    assert model.estimators_[0] is model.named_estimators_.linear is fitted[0][1]
    assert model.rule_.detectors == ["bayes", "linear"]


def test_a_pipeline_in_a_grid_search():
    pipeline = make_pipeline(
        StandardScaler(), NeymanPearsonClassifier(BASES, 0.1, estimator="independent", cv=2)
    )
    grid = {"neymanpearsonclassifier__linear__C": [0.01, 1]}
    search = GridSearchCV(
        pipeline, grid, scoring=detection_scorer(0.1), cv=2, error_score="raise"
    ).fit(X, Y)
    assert search.best_score_ > 0.5 and BASES[0][1].C == 1


def test_frames_text_labels_and_weights():
    rows = pd.DataFrame(mixed_table())
    y = rows.pop("label").map({1: "attack", 0: "normal"})
    model = NeymanPearsonClassifier(positive="attack", estimator="independent")
    model.fit(rows, y, sample_weight=np.where(y == "attack", 3, 1))
    assert sorted(model.feature_names_in_) == model.rule_.detectors
    assert (model.predict(rows) == "attack").tolist() == model.rule_.predict(rows).tolist()
    assert ((model.decision_function(rows) > 0) == (model.predict(rows) == "normal")).all()
    assert detection_scorer(0.1, positive="attack")(model, rows, y) > 0.6


@pytest.mark.parametrize(("positive", "other"), [("fraud", "ok"), (0, 1)])
def test_a_scorer_detects_the_first_class_too(positive, other):
    y, weight = np.where(Y, positive, other), np.arange(len(Y)) % 3
    model = make_pipeline(NeymanPearsonClassifier(positive=positive, estimator="independent")).fit(
        X, y
    )
    fpr, tpr, _ = roc_curve(
        Y, -model.decision_function(X), sample_weight=weight, drop_intermediate=False
    )
    scorer = pickle.loads(pickle.dumps(detection_scorer(0.05, positive=positive)))
    assert scorer(model, X, y, sample_weight=weight) == pytest.approx(tpr[fpr <= 0.05].max())


def test_scorers_take_weights_in_a_search_by_several_measures():
    scoring = {"detection": detection_scorer(0.1), "area": partial_auc_scorer(0.1)}
    search = GridSearchCV(LogisticRegression(), {"C": [1]}, scoring=scoring, refit="area", cv=2)
    weighted = clone(search).fit(X, Y, sample_weight=np.arange(len(Y)) % 3)
    assert 0 < weighted.best_score_ != search.fit(X, Y).best_score_


def test_a_scorer_says_when_it_has_to_guess_the_positive():
    y = np.where(Y, "fraud", "ok")
    with pytest.warns(rocfuse.RocfuseWarning, match="Took 'ok'"):
        partial_auc_scorer(0.1)(LogisticRegression().fit(X, y), X, y)


def test_an_array_may_hold_words():
    model, words = NeymanPearsonClassifier(estimator="independent"), np.where(X > 0, "yes", "no")
    assert (model.fit(words, Y).predict(words) == model.fit(X > 0, Y).predict(X > 0)).all()


def test_the_scorers_agree_with_scikit_learn():
    model = LogisticRegression().fit(X, Y)
    fpr, tpr, _ = roc_curve(Y, model.decision_function(X))
    assert detection_scorer(0.05)(model, X, Y) == tpr[fpr <= 0.05].max()
    expected = roc_auc_score(Y, model.decision_function(X), max_fpr=0.1)
    assert partial_auc_scorer(0.1, standardize=True)(model, X, Y) == pytest.approx(expected)


def test_dropped_models_as_in_stacking():
    model = NeymanPearsonClassifier([BASES[0], ("bayes", "drop")], estimator="independent")
    assert clone(model).fit(X, Y).rule_.detectors == ["linear"]
