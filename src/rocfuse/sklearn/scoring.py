"""Scorers for model selection."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.metrics import make_scorer

from rocfuse.api.curve import Curve, roc_of
from rocfuse.api.roc import roc
from rocfuse.common.errors import RocfuseError, check_share, warn
from rocfuse.common.wording import quoted
from rocfuse.ingest.labels import usual_positive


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
