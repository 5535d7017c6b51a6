"""Scorers for scikit-learn's model selection."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import make_scorer
from sklearn.pipeline import Pipeline

from rocfuse.api.roc import roc
from rocfuse.common.errors import RocfuseError, check_share, warn
from rocfuse.common.wording import quoted
from rocfuse.reading.labels import usual_positive


def detection_scorer(max_fpr: float, *, positive: Any = None) -> Any:
    """A scorer: the best detection rate within a false-alarm budget, on the test rows.

    `positive` is by default the estimator's own, or else 1, true or yes.
    """
    return _Scorer(check_share("max_fpr", max_fpr), positive)


def partial_auc_scorer(max_fpr: float, *, standardize: bool = False, positive: Any = None) -> Any:
    """A scorer: the area under the ROC curve from 0 to `max_fpr`. `positive` is as above."""
    return _Scorer(check_share("max_fpr", max_fpr), positive, area=True, standardize=standardize)


def positive_place(classes: list[Any], positive: Any) -> int:
    positive = usual_positive(classes) if positive is None else positive
    if positive is None:
        warn(f"Took {quoted(classes[-1])} as the class to detect. Say which with positive=.")
        return len(classes) - 1
    if positive not in classes:
        raise RocfuseError(f"positive={positive!r} is not one of the classes {classes}.")
    return classes.index(positive)


@dataclass(frozen=True)
class _Scorer:
    max_fpr: float
    positive: Any
    area: bool = False
    standardize: bool = False

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        positive = _own_positive(estimator) if self.positive is None else self.positive
        methods = ("decision_function", "predict_proba")
        options = {"positive": positive, "weight": sample_weight}
        return float(
            make_scorer(self._measure, response_method=methods, **options)(estimator, X, y)
        )

    def _measure(self, y: Any, score: Any, positive: Any, weight: Any) -> float:
        """scikit-learn hands over the score of the last class."""
        classes = np.unique(y).tolist()
        place = positive_place(classes, positive)
        direction = "higher" if place else "lower"
        curve = roc(np.asarray(y) == classes[place], score, weight=weight, direction=direction)
        if self.area:
            return curve.partial_auc((0, self.max_fpr), standardize=self.standardize)
        return float(curve.tpr[curve._sweep.last_within(self.max_fpr)])


def _own_positive(estimator: Any) -> Any:
    if isinstance(estimator, Pipeline):
        return _own_positive(estimator[-1])
    if hasattr(estimator, "best_estimator_"):
        return _own_positive(estimator.best_estimator_)
    return estimator.positive if hasattr(estimator, "rule_") else None
