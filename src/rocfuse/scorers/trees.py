"""Decision trees as two flat arrays."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rocfuse.common.arrays import Array, running_total
from rocfuse.common.documents import Document, require
from rocfuse.common.parallel import blocks, each
from rocfuse.encoding.encoding import Encoding
from rocfuse.scorers.program import LEAF as LEAF
from rocfuse.scorers.program import Forest, Step, Table
from rocfuse.scorers.scorer import Stairs


@dataclass(frozen=True, eq=False)
class View:
    """An order of one detector's levels for trees to cut."""

    detector: int
    ranks: Array


@dataclass(frozen=True, eq=False)
class Trees:
    """The sum of one leaf from each tree, passed through `link` if there is one.

    Nodes are in preorder, tree after tree. A split sends a row to the next node if its rank in
    `views[view]` is at most `number`, and else past that subtree. A leaf's `number` is its value.
    """

    views: tuple[View, ...]
    view: Array
    number: Array
    link: Stairs | None = None

    @cached_property
    def _open(self) -> Array:
        """Before each node, the subtrees begun and not finished, less the trees finished."""
        return running_total(np.where(self.view == LEAF, -1, 1))

    @cached_property
    def roots(self) -> Array:
        return np.flatnonzero(np.diff(np.minimum.accumulate(self._open[:-1]), prepend=1))

    @cached_property
    def right(self) -> Array:
        """A split's second child is the next node with as many subtrees open."""
        order = np.argsort(self._open[:-1], kind="stable")
        right = np.zeros(len(order), np.intp)
        right[order[:-1]] = order[1:]
        return right

    def score(self, levels: Array) -> Array:
        rows = levels.shape[1]
        parts = blocks(rows, max(1, 100_000 // len(self.roots)))
        sums = each(lambda part: self._sum(levels[:, part]), parts, rows * len(self.roots))
        total = np.concatenate(sums)
        return total if self.link is None else self.link.at(total)

    def _sum(self, levels: Array) -> Array:
        """Walks all trees and rows at once, dropping the pairs that have reached a leaf."""
        rows = levels.shape[1]
        ranks = np.array([view.ranks.take(levels[view.detector]) for view in self.views]).ravel()
        node = np.repeat(self.roots, rows)
        row = np.tile(np.arange(rows), len(self.roots))
        total = np.zeros(rows)
        while len(node):
            view = self.view.take(node)
            number = self.number.take(node)
            if (ended := view == LEAF).any():
                total += np.bincount(row, number * ended, rows)
                going = np.flatnonzero(~ended)
                node, row, view, number = (a.take(going) for a in (node, row, view, number))
            stays_left = ranks.take(view * rows + row) <= number
            node = np.where(stays_left, node + 1, self.right.take(node))
        return total.astype(np.int64)

    def lowered(self, levels: tuple[Step, ...]) -> Step:
        total = Forest(
            features=tuple(Table(levels[view.detector], view.ranks) for view in self.views),
            roots=self.roots,
            feature=self.view,
            number=self.number,
            right=self.right,
        )
        return total if self.link is None else self.link.lowered(total)

    @property
    def cost(self) -> int:
        stairs = 0 if self.link is None else len(self.link.values)
        return (len(self.view) + len(self.roots)) // 2 + stairs

    def to_json(self) -> Document:
        return {
            "type": "trees",
            "views": [[view.detector, view.ranks.tolist()] for view in self.views],
            "view": self.view.tolist(),
            "number": self.number.tolist(),
            "link": self.link and self.link.to_json(),
        }

    @classmethod
    def from_json(cls, entry: Document, encoding: Encoding) -> Trees:
        views = tuple(View(int(d), np.array(ranks, np.int32)) for d, ranks in entry["views"])
        require(all(v.ranks.shape == (encoding.sizes[v.detector],) for v in views), "views")
        view = np.array(entry["view"], np.int64)
        number = np.array(entry["number"], np.int64)
        trees = cls(views, view, number, link=entry["link"] and Stairs.from_json(entry["link"]))
        require(view.ndim == 1 and view.shape == number.shape and len(view), "nodes")
        require(view.min() >= LEAF and view.max() < len(views), "nodes")
        require(trees._open[-1] == -len(trees.roots), "an unfinished tree")
        return trees
