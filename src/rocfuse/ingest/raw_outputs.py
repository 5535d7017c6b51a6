"""Labelled raw scores, for the analysis of single scores."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.errors import RocfuseError, check_choice, warn
from rocfuse.common.wording import counted, quoted
from rocfuse.counts.roles import Labelling
from rocfuse.ingest.labels import Labels, check_both_classes, labelled_rows
from rocfuse.ingest.raw_column import Grades, narrowed, read_score
from rocfuse.reading.frames import MemoryTable, where_in_memory
from rocfuse.reading.table import Batch, Table


@dataclass(frozen=True, eq=False)
class ScoredRows:
    positive: Array
    scores: dict[str, Array]
    """Each in its own type, so that nothing is rounded."""
    cases: Array | None = None
    weights: Array | None = None
    where: Callable[[int], str] = where_in_memory
    grades: Mapping[str, Grades] = field(default_factory=dict)
    """For the scores that are places in an order of categories."""

    def take(self, kept: Array) -> ScoredRows:
        def part(values: Array | None) -> Array | None:
            return None if values is None else values[kept]

        scores = {name: narrowed(values[kept]) for name, values in self.scores.items()}
        return ScoredRows(
            self.positive[kept], scores, part(self.cases), part(self.weights), grades=self.grades
        )

    def only(self, *names: str) -> ScoredRows:
        return replace(self, scores={name: self.scores[name] for name in names})

    def gaps(self) -> Array:
        return np.asarray(np.logical_or.reduce([score != score for score in self.scores.values()]))

    def without_nan(self, policy: str) -> ScoredRows:
        check_choice("nan", policy, ("error", "drop"))
        if not (gaps := self.gaps()).any():
            return self
        row = int(gaps.argmax())
        name = quoted(next(name for name, score in self.scores.items() if np.isnan(score[row])))
        if policy == "error":
            raise RocfuseError(
                f"The score column {name} is NaN in {self.where(row)} "
                f"({counted(int(gaps.sum()), 'row')} in all). Pass nan='drop' to leave such rows "
                "out, or nan='lowest' to rank them least suspicious."
            )
        warn(f"Left out {counted(int(gaps.sum()), 'row')} with no score in {name}.")
        return self.take(~gaps)

    def case_counts(self) -> Array:
        return np.ones(len(self.positive), np.int64) if self.cases is None else self.cases

    def masses(self) -> tuple[Array, Array]:
        """Each row's negative and positive mass: cases, unless weights vary within a class."""
        mass = self.case_counts()
        if (weights := self.weights) is not None:
            sides = weights[~self.positive], weights[self.positive]
            mass = mass if all((side == side[:1]).all() for side in sides) else mass * weights
        return mass * ~self.positive, mass * self.positive

    def prevalence(self) -> float:
        if self.cases is None and self.weights is None:
            return float(np.count_nonzero(self.positive) / len(self.positive))
        mass = self.case_counts() * (1 if self.weights is None else self.weights)
        return float(mass[self.positive].sum() / mass.sum())

    def check_classes(self, rows: str = "The data") -> None:
        positives = int(np.count_nonzero(self.positive))
        check_both_classes(len(self.positive) - positives, positives, rows)


def read_scores(
    label: Any,
    scores: Mapping[str, Any],
    positive: str | None,
    weight: Any = None,
    count: Any = None,
) -> ScoredRows:
    """From arrays."""
    given = {"label": label, "weight": weight, "count": count}
    roles = {role: f"<{role}>" for role, values in given.items() if values is not None}
    columns = {"<label>": label, **{name: given[role] for role, name in roles.items()}, **scores}
    columns = {
        name: v if hasattr(v, "__len__") else _as_list(name, v) for name, v in columns.items()
    }
    return scored_rows(MemoryTable(columns), Labelling(**roles, positive=positive), list(scores))


def _as_list(name: str, values: Any) -> list[Any]:
    if not hasattr(values, "__iter__"):
        raise RocfuseError(
            f"{quoted(name.strip('<>'))} is {values!r}. Give one value for each row."
        )
    return list(values)


def scored_rows(table: Table, labelling: Labelling, names: Sequence[str]) -> ScoredRows:
    labels = Labels(labelling.label, labelling.positive)
    parts = [
        _batch_rows(batch, labels, labelling, names)
        for batch in table.batches([*names, *labelling.roles().values()])
    ]
    labels.finish()
    rows = parts[0] if len(parts) == 1 else _joined(parts)
    rows.check_classes()
    return rows


def _joined(parts: list[ScoredRows]) -> ScoredRows:
    def join(role: str) -> Any:
        arrays = [getattr(part, role) for part in parts]
        return None if arrays[0] is None else np.concatenate(arrays)

    scores = {n: np.concatenate([part.scores[n] for part in parts]) for n in parts[0].scores}
    return ScoredRows(
        join("positive"), scores, join("cases"), join("weights"), grades=parts[0].grades
    )


def _batch_rows(
    batch: Batch, labels: Labels, labelling: Labelling, names: Sequence[str]
) -> ScoredRows:
    batch, positive, cases, weights = labelled_rows(batch, labels, labelling)
    read = {name: read_score(batch, name) for name in names}
    scores = {name: numbers for name, (numbers, _) in read.items()}
    grades = {name: found for name, (_, found) in read.items() if found}
    return ScoredRows(positive, scores, cases, weights, batch.where, grades)
