"""What a user would fit instead. Each peer fits on `train`, and scores the rows of `test`."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.stats import binom
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve

MAX_FPR = 0.1
CONFIDENCE = 0.95
VERDICT_LEVELS = 3

Method = Callable[[pd.DataFrame, pd.DataFrame], np.ndarray]


def mean_detection(label: pd.Series, score: np.ndarray) -> float:
    """The mean detection over false-alarm rates from 0 to `MAX_FPR`."""
    _, ranks = np.unique(score, return_inverse=True)  # scikit-learn refuses infinite scores
    fpr, tpr, _ = roc_curve(label, ranks)
    cut = np.searchsorted(fpr, MAX_FPR, "right")
    edge = np.interp(MAX_FPR, fpr[cut - 1 : cut + 1], tpr[cut - 1 : cut + 1])
    return float(np.trapezoid(np.r_[tpr[:cut], edge], np.r_[fpr[:cut], MAX_FPR]) / MAX_FPR)


def certified_threshold(negative_scores: np.ndarray, budget: float) -> float:
    """The order statistic of Tong, Feng and Li (2018). Alarm strictly above it."""
    held = len(negative_scores)
    risks = binom.cdf(np.arange(held), held, budget)
    allowed = np.flatnonzero(risks <= 1 - CONFIDENCE).max()
    return np.sort(negative_scores)[::-1][allowed]


def varying(train: pd.DataFrame) -> list[str]:
    return [name for name in train if name != "label" and train[name].nunique(dropna=False) > 1]


def counts(train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    """Barreno, Cardenas and Tygar as published: a ratio for each pattern, with 0/0 taken as 1."""
    both = pd.concat([train, test]).drop(columns="label")
    pattern = both.groupby(list(both), dropna=False).ngroup().to_numpy()
    seen, asked = np.split(pattern, [len(train)])

    def shares(label: int) -> np.ndarray:
        own = seen[train["label"] == label]
        return np.bincount(own, minlength=len(both)) / len(own) + 1e-12

    return (shares(1) / shares(0))[asked]


def single(train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    """The detector, and its direction, that does best on the training rows."""

    def output(rows: pd.DataFrame, name: str, sign: int) -> np.ndarray:
        if train[name].nunique() <= VERDICT_LEVELS:
            return sign * counts(train[["label", name]], rows[["label", name]])
        return sign * rows[name].fillna(train[name].median()).to_numpy()

    choices = [(name, sign) for name in varying(train) for sign in (1, -1)]
    best = max(choices, key=lambda choice: mean_detection(train["label"], output(train, *choice)))
    return output(test, *best)


def linear_features(train: pd.DataFrame, rows: pd.DataFrame) -> np.ndarray:
    """Indicators for verdicts and for empty cells, and standardised values for scores."""
    columns = []
    for name in varying(train):
        seen = train[name]
        if seen.isna().any():
            columns.append(rows[name].isna())
        if seen.nunique() <= VERDICT_LEVELS:
            columns += [rows[name] == level for level in np.unique(seen.dropna())[1:]]
        else:
            columns.append(((rows[name] - seen.mean()) / seen.std()).fillna(0))
    return np.column_stack(columns).astype(float)


def logistic(train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    model = LogisticRegression(max_iter=500).fit(linear_features(train, train), train["label"])
    return model.decision_function(linear_features(train, test))


def boosting(train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    names = varying(train)
    model = HistGradientBoostingClassifier(random_state=0).fit(train[names], train["label"])
    return model.decision_function(test[names])


def forest(train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    names = varying(train)
    model = RandomForestClassifier(random_state=0).fit(train[names], train["label"])
    return model.predict_proba(test[names])[:, 1]


def catboost(train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    from catboost import CatBoostClassifier

    names = varying(train)
    model = CatBoostClassifier(verbose=False, allow_writing_files=False)
    return model.fit(train[names], train["label"]).predict_proba(test[names])[:, 1]


PEERS = {peer.__name__: peer for peer in (single, counts, logistic, boosting, forest, catboost)}
