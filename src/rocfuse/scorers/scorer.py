"""A scorer adds integers.

With verdicts, whole patterns sit exactly on the threshold. A float sum in another order, as in
SQL, would move them across it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.documents import Document, numbers_from_json, require
from rocfuse.encoding.encoding import Encoding
from rocfuse.encoding.keys import find
from rocfuse.scorers.program import Staircase, Step, Sum, Table

EXACT_SCALE = 2**40


class Term(Protocol):
    def score(self, levels: Array) -> Array:
        """Integers for levels shaped (detectors, rows)."""

    def lowered(self, levels: tuple[Step, ...]) -> Step:
        """The step that gives the same integers, from a step for each detector's level."""

    @property
    def cost(self) -> int:
        """Roughly how many comparisons writing it out takes."""

    def to_json(self) -> Document: ...


@dataclass(frozen=True, eq=False)
class Additive:
    """Points for each level of each detector."""

    tables: tuple[Array, ...]

    def score(self, levels: Array) -> Array:
        total = np.zeros(levels.shape[1], np.int64)
        for table, row in zip(self.tables, levels, strict=True):
            total += table.take(row)
        return total

    def lowered(self, levels: tuple[Step, ...]) -> Step:
        return Sum(tuple(map(Table, levels, self.tables)))

    @property
    def cost(self) -> int:
        return sum(map(len, self.tables))

    def to_json(self) -> Document:
        return {"type": "additive", "tables": [table.tolist() for table in self.tables]}

    @classmethod
    def from_json(cls, entry: Document, encoding: Encoding) -> Additive:
        tables = tuple(np.array(table, np.int64) for table in entry["tables"])
        require([table.shape for table in tables] == [(n,) for n in encoding.sizes], "tables")
        return cls(tables)


@dataclass(frozen=True, eq=False)
class Stairs:
    """A step function: `values[i + 1]` from `starts[i]` upwards, and `values[0]` below them all."""

    starts: Array
    values: Array

    def at(self, inputs: Array) -> Array:
        return self.values.take(np.searchsorted(self.starts, inputs, "right"))

    def lowered(self, position: Step) -> Step:
        return Staircase(position, self.starts.tolist(), self.values.tolist())

    def to_json(self) -> Document:
        return {"starts": self.starts.tolist(), "values": self.values.tolist()}

    @classmethod
    def from_json(cls, entry: Document) -> Stairs:
        stairs = cls(numbers_from_json(entry["starts"]), np.array(entry["values"], np.int64))
        require(stairs.values.shape == (len(stairs.starts) + 1,), "stairs")
        return stairs


@dataclass(frozen=True, eq=False)
class Lookup:
    """Patterns with a score of their own, as keys in canonical order."""

    keys: Array
    scores: Array


@dataclass(frozen=True, eq=False)
class Scorer:
    """A pattern's score is its entry in `lookup`, or else `base` plus every term."""

    scale: int
    """The score of a log likelihood ratio of one."""
    base: int = 0
    terms: tuple[Term, ...] = ()
    lookup: Lookup | None = None

    def score(self, keys: Array, encoding: Encoding) -> Array:
        if self.lookup is None:
            return self.unlisted(keys, encoding)
        if keys is self.lookup.keys:
            return self.lookup.scores
        place = find(self.lookup.keys, keys)
        listed = place >= 0
        scores = np.empty(len(keys), np.int64)
        scores[listed] = self.lookup.scores[place[listed]]
        scores[~listed] = self.unlisted(keys[~listed], encoding)
        return scores

    def unlisted(self, keys: Array, encoding: Encoding) -> Array:
        scores = np.full(len(keys), self.base, np.int64)
        if self.terms and len(keys):
            levels = encoding.layout.unpack(keys)
            scores += sum(term.score(levels) for term in self.terms)
        return scores

    @property
    def cost(self) -> int:
        listed = 0 if self.lookup is None else len(self.lookup.keys)
        return listed + sum(term.cost for term in self.terms)
