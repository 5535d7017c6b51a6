"""The folds on which base models are cross-fitted, and the objections to a `cv`."""

from __future__ import annotations

import numbers
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from sklearn.model_selection import (
    PredefinedSplit,
    StratifiedGroupKFold,
    TimeSeriesSplit,
    check_cv,
)
from sklearn.utils import _safe_indexing as take_rows
from sklearn.utils.metadata_routing import get_routing_for_object

from rocfuse.common.arrays import Array
from rocfuse.common.errors import RocfuseError, check_whole, warn
from rocfuse.common.wording import counted
from rocfuse.sklearn.routing import TURN_ON_ROUTING
from rocfuse.sklearn.training_rows import TrainingRows

Folds: TypeAlias = list[tuple[Array, Array]]
"""Training rows and test rows, as places among all the rows given to `fit`."""

DEFAULT_FOLDS = 5
IN_TIME = (
    "For rows in order of time, fit any base models on the earliest rows, and pass their outputs "
    "on the rest to rocfuse.combine(..., time=)."
)


def is_prefit(cv: Any) -> bool:
    return isinstance(cv, str) and cv == "prefit"


def check_honourable(cv: Any, *, grouped: bool) -> None:
    """Refuse a `cv` which says that the rows are related in a way that `fit` was not told."""
    if cv is None or is_prefit(cv):
        return
    if isinstance(cv, numbers.Number):
        check_whole("cv", cv, least=2)
    elif isinstance(cv, str) or not (isinstance(cv, Iterable) or hasattr(cv, "split")):
        raise RocfuseError(
            f"cv={cv!r} is unknown. Pass a number of folds, a splitter, a list of (train, test) "
            "splits, or 'prefit'."
        )
    if isinstance(cv, TimeSeriesSplit):
        raise RocfuseError(
            "cv=TimeSeriesSplit cannot be honoured: the rows that certify are drawn at random, "
            f"whatever their time. {IN_TIME}"
        )
    if _asks_for_groups(cv) and not grouped:
        raise RocfuseError(
            f"cv={type(cv).__name__} needs groups, and fit got none. Call fit(X, y, groups=...). "
            f"A search or cross_validate hands its groups on only after {TURN_ON_ROUTING}."
        )


def warn_if_unused(cv: Any, *, grouped: bool) -> None:
    """For a classifier without base models."""
    if cv is None or (isinstance(cv, numbers.Integral) and int(cv) == DEFAULT_FOLDS):
        return
    message = (
        "cv has no effect without base models. Leave it out: holdout= chooses the rows that "
        "certify."
    )
    if _may_hide_groups(cv) and not grouped:
        message += " If its splits keep groups whole, the certificate needs fit(X, y, groups=...)."
    warn(message)


def warn_of_hidden_groups(cv: Any) -> None:
    """For a certificate without groups.

    To hold out whole test folds would not do. The bounds would still count each row of a group
    as independent evidence, and folds do not tell which rows are a group.
    """
    if _may_hide_groups(cv):
        warn(
            "The splits in cv only cross-fit the base models. The certificate takes every row as "
            "independent, so it is false if they stand for groups or time. For groups, call "
            f"fit(X, y, groups=...). {IN_TIME} For independent rows, pass a number or KFold as cv."
        )


def folds_of(cv: Any, rows: TrainingRows, fitting: Array, metadata: dict[str, Any]) -> Folds:
    """Folds of the `fitting` rows. `metadata` is what was routed to the splitter."""
    if _is_listed(cv):
        folds = _listed(cv, len(rows))
        _check_folds(folds, rows, np.arange(len(rows)))
    else:
        folds = _made(cv, rows, fitting, metadata)
        _check_folds(folds, rows, fitting)
    within = [
        (train[np.isin(train, fitting)], test[np.isin(test, fitting)]) for train, test in folds
    ]
    return [(train, test) for train, test in within if len(test)]


def check_classes_to_learn(folds: Folds, rows: TrainingRows) -> None:
    if any(len(np.unique(rows.positive[train])) < 2 for train, _ in folds):
        raise RocfuseError(
            "A split in cv leaves the base models only one class to learn from. Pass a number as "
            "cv for stratified folds, or label more rows or groups of the rarer class."
        )


def _is_listed(cv: Any) -> bool:
    return isinstance(cv, Iterable | PredefinedSplit) and not isinstance(cv, str)


def _is_scikit_learns(splitter: Any) -> bool:
    return type(splitter).__module__.startswith("sklearn.")


def _asks_for_groups(cv: Any) -> bool:
    return bool(get_routing_for_object(cv).consumes("split", ["groups"]))


def _may_hide_groups(cv: Any) -> bool:
    if isinstance(cv, numbers.Integral | str | None):
        return False
    return _is_listed(cv) or not _is_scikit_learns(cv)


def _listed(cv: Any, total: int) -> Folds:
    splits = cv.split() if isinstance(cv, PredefinedSplit) else cv
    try:
        folds = [(_places(train), _places(test)) for train, test in splits]
    except (TypeError, ValueError):
        raise RocfuseError(
            "Each split in cv must be a pair (train, test) of row indices."
        ) from None
    if not folds:
        raise RocfuseError(
            "cv holds no splits. If it is a generator that was used up, pass a list."
        )
    if _reaches_beyond(folds, total):
        warn(
            f"The splits in cv name rows beyond the {total:,} that fit got, so they were made for "
            "other rows. Inside a search or cross_validate, pass a splitter as cv."
        )
    every = np.arange(total)
    return [(np.intersect1d(train, every), np.intersect1d(test, every)) for train, test in folds]


def _places(part: Any) -> Array:
    """Indices, from indices or a mask."""
    values = np.asarray(part)
    if values.ndim != 1:
        raise ValueError("not a list of rows")
    return np.flatnonzero(values) if values.dtype == bool else values.astype(np.int64)


def _reaches_beyond(folds: Folds, total: int) -> bool:
    return any(((part < 0) | (part >= total)).any() for fold in folds for part in fold)


def _made(cv: Any, rows: TrainingRows, fitting: Array, metadata: dict[str, Any]) -> Folds:
    splitter = check_cv(cv, rows.y[fitting], classifier=True)
    if rows.groups is None:
        return _split(splitter, rows, fitting, metadata)
    if isinstance(cv, numbers.Integral | None):
        splitter = StratifiedGroupKFold(splitter.n_splits)
    if "groups" in metadata or _asks_for_groups(splitter) or not _is_scikit_learns(splitter):
        metadata = {"groups": rows.groups} | metadata
        folds = _split(splitter, rows, fitting, metadata)
        if not _parts_a_group(folds, rows):
            return folds
    return _split_by_group(splitter, rows, fitting, metadata)


def _split_by_group(
    splitter: Any, rows: TrainingRows, fitting: Array, metadata: dict[str, Any]
) -> Folds:
    """A splitter that ignores groups deals out one row of each, and the others follow it."""
    # A group with any positive is dealt as a positive, so that stratifying spreads them.
    ordered = fitting[np.argsort(~rows.positive[fitting], kind="stable")]
    first = np.unique(rows.group[ordered], return_index=True)[1]
    leaders = np.sort(ordered[first])

    def followers(chosen: Array) -> Array:
        return np.flatnonzero(np.isin(rows.group, rows.group[chosen]))

    folds = _split(splitter, rows, leaders, metadata)
    return [(followers(train), followers(test)) for train, test in folds]


def _split(splitter: Any, rows: TrainingRows, chosen: Array, metadata: dict[str, Any]) -> Folds:
    X = take_rows(rows.X, chosen)
    try:
        splits = list(splitter.split(X, rows.y[chosen], **rows.metadata_of(chosen, metadata)))
    except ValueError as error:
        unit = "row" if rows.groups is None else "group"
        left = counted(len(np.unique(rows.group[chosen])), unit)
        raise RocfuseError(
            f"cv cannot split the {left} left to fit on. Ask for fewer folds, or give fit what "
            f"the splitter needs. It says: {error}"
        ) from error
    folds = [(_places(train), _places(test)) for train, test in splits]
    if _reaches_beyond(folds, len(chosen)):
        raise RocfuseError(
            "The splitter in cv names rows that it was not given: it splits only those left to "
            "fit on. If its splits are fixed, pass list(cv.split(X, y)) as cv."
        )
    return [(chosen[train], chosen[test]) for train, test in folds]


def _parts_a_group(folds: Folds, rows: TrainingRows) -> bool:
    return any(np.isin(rows.group[test], rows.group[train]).any() for train, test in folds)


def _check_folds(folds: Folds, rows: TrainingRows, expected: Array) -> None:
    """Each `expected` row needs an output from a model that saw neither it nor its group."""
    if any(np.isin(test, train).any() for train, test in folds):
        raise RocfuseError(
            "A split in cv tests rows that it also trains on, so base models would score rows "
            "that they have seen. Keep the two apart, or pass a number of folds as cv."
        )
    if _parts_a_group(folds, rows):
        raise RocfuseError(
            "A split in cv trains and tests on rows of one group. Pass a number of folds or a "
            "splitter as cv, and the groups will stay whole."
        )
    tests = np.zeros(len(rows), np.int64)
    for _, test in folds:
        tests[test] += 1
    if untested := int((tests[expected] == 0).sum()):
        raise RocfuseError(
            f"cv never tests {untested:,} of {counted(len(expected), 'row')}, so the base models "
            "would give them no output. Pass a number of folds, or splits that test every row "
            f"once, as KFold and GroupKFold do. {IN_TIME}"
        )
    if repeated := int((tests > 1).sum()):
        warn(
            f"cv tests {counted(repeated, 'row')} more than once, and only the last output is "
            "used. Splits that test every row once do as well with fewer fits."
        )
