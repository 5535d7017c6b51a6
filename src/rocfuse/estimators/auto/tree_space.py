"""The features that trees are grown on, and the way from scikit-learn's trees to plain data."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.counts.patterns import PatternCounts
from rocfuse.estimators.auto.features import tree_positions
from rocfuse.scorers.scorer import Stairs
from rocfuse.scorers.trees import LEAF, Trees, View


class TreeSpace:
    def __init__(self, counts: PatternCounts) -> None:
        self._levels = counts.levels
        self._features = [
            (index, position.astype(np.float32))
            for index, cases in enumerate(counts.level_totals())
            for position in tree_positions(counts.encoding.detectors[index], cases.sum(axis=0))
        ]

    def design(self, patterns: Array) -> Array:
        """Column by column in memory, which is how a tree reads it."""
        design = np.empty((len(self._features), len(patterns)), np.float32)
        for row, (detector, position) in zip(design, self._features, strict=True):
            position.take(self._levels[detector][patterns], out=row)
        return design.T

    def export(self, grown: Iterable[tuple[Any, Array]], link: Stairs | None = None) -> Trees:
        """From each fitted `tree_` and an integer value for each of its nodes."""
        nodes = [(tree, values, _preorder(tree)) for tree, values in grown]
        feature = np.concatenate([tree.feature[order] for tree, _, order in nodes])
        threshold = np.concatenate([tree.threshold[order] for tree, _, order in nodes])
        number = np.concatenate([values[order] for _, values, order in nodes]).astype(np.int64)
        view = np.full(len(feature), LEAF)
        views: list[View] = []
        for used in np.unique(feature[feature >= 0]) if feature.max() >= 0 else [0]:
            detector, position = self._features[used]
            steps, ranks = np.unique(position, return_inverse=True)
            splits = np.flatnonzero(feature == used)
            view[splits] = len(views)
            number[splits] = np.searchsorted(steps, threshold[splits], "right") - 1
            views.append(View(detector, ranks.astype(np.int32)))
        return Trees(tuple(views), view, number, link)


def _preorder(tree: Any) -> list[int]:
    left, right = tree.children_left.tolist(), tree.children_right.tolist()
    order, waiting = [], [0]
    while waiting:
        order.append(node := waiting.pop())
        if left[node] >= 0:
            waiting += right[node], left[node]
    return order
