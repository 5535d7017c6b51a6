"""rocfuse as a scikit-learn classifier, and scorers for model selection."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.metrics import make_scorer
from sklearn.model_selection import check_cv
from sklearn.utils import (
    Bunch,
    assert_all_finite,
    check_consistent_length,
    check_random_state,
    get_tags,
    indexable,
)
from sklearn.utils import _safe_indexing as take_rows
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from rocfuse.api.combine import combine
from rocfuse.api.curve import Curve, roc_of
from rocfuse.api.roc import roc
from rocfuse.api.rule import record_of
from rocfuse.certificate.planning import automatic_plan
from rocfuse.common.arrays import Array, seeded
from rocfuse.common.errors import RocfuseError, check_share, warn
from rocfuse.common.wording import quoted
from rocfuse.counts.split import Plan
from rocfuse.ingest.labels import usual_positive
from rocfuse.serving.predicting import log_ratios

__all__ = ["NeymanPearsonClassifier", "detection_scorer", "partial_auc_scorer"]


class NeymanPearsonClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Detects the most within a certified false-alarm budget.

    Args:
        estimators: None if X holds the detectors' outputs. Otherwise (name, model) pairs, whose
            outputs are combined. They never see the rows that certify, unless `holdout="cv"`.
        cv: How base models are cross-fitted; or "prefit" for models fitted on other rows.
        positive: The class to detect: by default 1, true or yes,
            else it warns and takes `classes_[1]`.
        random_state: The seed. Choose it once: retrying voids the guarantee.

    `estimator` and `holdout` are those of `rocfuse.combine`, and `max_fpr`, `confidence` and
    `randomize` those of `Combination.rule`. After `fit`,
    `rule_` and `combination_` hold their results, and `estimators_` and `named_estimators_`
    the fitted base models.
    """

    def __init__(
        self,
        estimators: Any = None,
        max_fpr: float = 0.05,
        confidence: float | None = 0.95,
        *,
        randomize: bool = False,
        estimator: str = "auto",
        holdout: Any = "auto",
        cv: Any = 5,
        positive: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.estimators = estimators
        self.max_fpr = max_fpr
        self.confidence = confidence
        self.randomize = randomize
        self.estimator = estimator
        self.holdout = holdout
        self.cv = cv
        self.positive = positive
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = all(
            get_tags(m).input_tags.allow_nan for m in self._models().values() if m != "drop"
        )
        tags.non_deterministic = bool(self.randomize)
        return tags

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """As in `StackingClassifier`, a base model's parameters go by `name__parameter`."""
        parameters: dict[str, Any] = super().get_params(deep=False)
        for name, model in self._models().items() if deep else ():
            parameters[name] = model
            own = {} if model == "drop" else model.get_params()
            parameters |= {f"{name}__{key}": value for key, value in own.items()}
        return parameters

    def set_params(self, **parameters: Any) -> NeymanPearsonClassifier:
        self.estimators = parameters.pop("estimators", self.estimators)
        if parameters.keys() & self._models().keys():
            self.estimators = [(n, parameters.pop(n, model)) for n, model in self._models().items()]
        super().set_params(**parameters)
        return self

    def _models(self) -> dict[str, Any]:
        try:
            return dict(self.estimators or ())
        except (TypeError, ValueError):  # scikit-learn wants bad parameters to fail only in fit
            return {}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> NeymanPearsonClassifier:
        """Learn the rule from the rows `X`, their classes `y` and any `sample_weight`."""
        X = self._validated(X, reset=True)
        y = self._classes(y)
        weight = None if sample_weight is None else _weights(sample_weight)
        check_consistent_length(X, y, weight)
        state = self.random_state
        if not isinstance(state, int | np.integer):
            state = check_random_state(state).randint(2**31)
        self._seed = int(state)
        self.named_estimators_ = Bunch()
        self.named_estimators_.update((n, m) for n, m in self._models().items() if m != "drop")
        if len(self._models()) != len(self.estimators or ()):
            raise RocfuseError(
                "estimators must be (name, model) pairs, each with a name of its own."
            )
        if self.named_estimators_ and self.cv != "prefit":
            table, holdout = self._cross_fitted(X, y, weight)
        else:
            table = self._table(self._outputs(X), y, weight)
            holdout = self.holdout
        self.estimators_ = list(self.named_estimators_.values())
        self.combination_ = combine(
            table,
            label="__label__",
            detectors=[name for name in table if name not in ("__label__", "__weight__")],
            weight=None if weight is None else "__weight__",
            estimator=self.estimator,
            holdout=holdout,
            plan_fpr=self.max_fpr,
            plan_confidence=self.confidence or 0.95,
            seed=self._seed,
        )
        self.rule_ = self.combination_.rule(
            self.max_fpr, confidence=self.confidence, randomize=self.randomize
        )
        return self

    def _validated(self, X: Any, reset: bool) -> Any:
        """Base models and data frames may take anything. A bare array holds numbers or text."""
        if self.estimators or hasattr(X, "columns") or _holds_text(X):
            if getattr(X, "ndim", 2) == 1 and X.dtype.kind in "fiu":
                raise RocfuseError("X has one dimension. Reshape your data to (rows, features).")
            validate_data(self, X, reset=reset, skip_check_array=True)
            return indexable(X)[0]
        return validate_data(self, X, reset=reset, ensure_all_finite=False)

    def _classes(self, y: Any) -> Array:
        if y is None:
            raise RocfuseError("This classifier requires y to be passed, but the target y is None.")
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        if type_of_target(y) != "binary":
            raise RocfuseError("Only binary classification is supported. Recode y to two classes.")
        self.classes_ = np.unique(y)
        classes = self.classes_.tolist()
        if len(classes) < 2:
            raise RocfuseError("y has only one class, or no rows. It needs both classes.")
        self._positive = positive_place(classes, self.positive)
        return np.asarray(y)

    def _cross_fitted(self, X: Any, y: Array, weight: Array | None) -> tuple[dict[str, Any], Any]:
        """The outputs on the fitting rows, out of fold; and those on the held-out rows."""
        is_held = self._held_out(y == self.classes_[self._positive])
        fitting = np.flatnonzero(~is_held)
        held = np.flatnonzero(is_held)
        if hasattr(self.cv, "__iter__"):  # given splits count over all rows
            folds = [
                [np.flatnonzero(np.isin(fitting, rows)) for rows in split] for split in self.cv
            ]
        else:
            splitter = check_cv(self.cv, y[fitting], classifier=True)
            folds = list(splitter.split(take_rows(X, fitting), y[fitting]))
        outputs = {name: np.full(len(fitting), np.nan) for name in self.named_estimators_}
        for name, model in list(self.named_estimators_.items()):
            for train, test in folds:
                fitted = _fitted(model, X, y, weight, fitting[train])
                outputs[name][test] = self._output(fitted, take_rows(X, fitting[test]))
            self.named_estimators_[name] = _fitted(model, X, y, weight, fitting)

        def table(outputs: dict[str, Any], rows: Array) -> dict[str, Any]:
            return self._table(outputs, y[rows], None if weight is None else weight[rows])

        if not len(held):
            return table(outputs, fitting), "cv" if self.holdout == "cv" else 0
        return table(outputs, fitting), table(self._outputs(take_rows(X, held)), held)

    def _held_out(self, positive: Array) -> Array:
        if self.holdout == "cv":
            return np.zeros(len(positive), bool)
        if self.holdout == "auto":
            confidence = check_share("confidence", self.confidence or 0.95, ends=False)
            plan = automatic_plan(check_share("max_fpr", self.max_fpr), confidence)
        else:
            plan = Plan(check_share("holdout", self.holdout))
        rng = seeded(self._seed, "split", positive)
        held = np.zeros(len(positive), bool)
        for rows, size in (
            (np.flatnonzero(~positive), plan.negatives),
            (np.flatnonzero(positive), plan.positives),
        ):
            held[rng.permutation(rows)[: size(len(rows))]] = True
        return held

    def _table(self, outputs: dict[str, Any], y: Array, weight: Array | None) -> dict[str, Any]:
        table = outputs | {"__label__": y == self.classes_[self._positive]}
        return table if weight is None else table | {"__weight__": weight}

    def _outputs(self, X: Any) -> dict[str, Any]:
        if self.named_estimators_:
            return {name: self._output(model, X) for name, model in self.named_estimators_.items()}
        columns = [take_rows(X, n, axis=1) for n in range(self.n_features_in_)]
        names = getattr(self, "feature_names_in_", [f"Y{n + 1}" for n in range(len(columns))])
        return dict(zip(names, columns, strict=True))

    def _output(self, model: Any, X: Any) -> Array:
        """Any direction will do: the combination learns which way each output points."""
        if hasattr(model, "predict_proba"):
            return np.asarray(model.predict_proba(X))[:, -1]
        if hasattr(model, "decision_function"):
            return np.asarray(model.decision_function(X))
        found = np.asarray(model.predict(X))
        return found if found.dtype.kind in "biuf" else found == self.classes_[1]

    def decision_function(self, X: Any) -> Array:
        """For `X`, the log likelihood ratio less the threshold: above 0 means `classes_[1]`."""
        check_is_fitted(self)
        decision = record_of(self.rule_).decision
        # The rule's own order, which may have been planned for its budget.
        scores = log_ratios(decision.ranking, self._outputs(self._validated(X, reset=False)))
        start = 1e6  # for a rule that never alarms
        if decision.steps:
            start = (decision.steps[-1][0] - 0.5) / decision.ranking.scorer.scale
        return (scores - start) * (1 if self._positive else -1)

    def predict(self, X: Any) -> Array:
        """The class of each row of `X`: the positive one where the rule alarms."""
        check_is_fitted(self)
        alarm = self.rule_.predict(self._outputs(self._validated(X, reset=False)))
        return np.asarray(self.classes_[np.where(alarm, self._positive, 1 - self._positive)])


def _holds_text(X: Any) -> bool:
    textual = isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "OU"
    return textual and any(isinstance(value, str) for value in X.flat)


def _weights(sample_weight: Any) -> Array:
    weight = np.asarray(sample_weight, float)
    if weight.ndim != 1 or not weight.any():
        raise RocfuseError("sample_weight needs one weight for each row, and not all of them zero.")
    return weight


def _fitted(model: Any, X: Any, y: Array, weight: Array | None, rows: Array) -> Any:
    extra = {} if weight is None else {"sample_weight": weight[rows]}
    return clone(model).fit(take_rows(X, rows), y[rows], **extra)


def detection_scorer(max_fpr: float, *, positive: Any = None) -> Any:
    """A scorer: the best detection rate within the budget `max_fpr`, on the test rows.

    `positive` is by default 1, true or yes. A scorer cannot see the estimator's own.
    """
    return _scorer(_detection, max_fpr=max_fpr, positive=positive)


def partial_auc_scorer(max_fpr: float, *, standardize: bool = False, positive: Any = None) -> Any:
    """A scorer: the area under the ROC curve from 0 to `max_fpr`.

    `standardize` applies McClish's correction, and `positive` is as in `detection_scorer`.
    """
    return _scorer(_partial_auc, max_fpr=max_fpr, standardize=standardize, positive=positive)


def positive_place(classes: list[Any], positive: Any) -> int:
    positive = usual_positive(classes) if positive is None else positive
    if positive is None:
        warn(f"Took {quoted(classes[-1])} as the class to detect. Say which with positive=.")
        return len(classes) - 1
    if positive not in classes:
        raise RocfuseError(f"positive={positive!r} is not one of the classes {classes}.")
    return classes.index(positive)


def _scorer(measure: Any, **options: Any) -> Any:
    check_share("max_fpr", options["max_fpr"])
    return make_scorer(measure, response_method=("decision_function", "predict_proba"), **options)


def _curve(y: Any, score: Any, positive: Any, sample_weight: Any) -> Curve:
    """scikit-learn hands over the score of the last class."""
    classes = np.unique(y).tolist()
    place = positive_place(classes, positive)
    direction = "higher" if place else "lower"
    return roc(np.asarray(y) == classes[place], score, weight=sample_weight, direction=direction)


def _detection(
    y: Any, score: Any, *, max_fpr: float, positive: Any, sample_weight: Any = None
) -> float:
    curve = _curve(y, score, positive, sample_weight)
    return float(curve.tpr[roc_of(curve).sweep.last_within(max_fpr)])


def _partial_auc(
    y: Any,
    score: Any,
    *,
    max_fpr: float,
    standardize: bool,
    positive: Any,
    sample_weight: Any = None,
) -> float:
    curve = _curve(y, score, positive, sample_weight)
    return curve.partial_auc((0, max_fpr), standardize=standardize)
