"""What `fit` is given for each row, and which rows are held out."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing as take_rows
from sklearn.utils import indexable

from rocfuse.common.arrays import Array, seeded
from rocfuse.common.errors import RocfuseError
from rocfuse.counts.split import Plan, in_held_groups

LABEL = "__label__"
WEIGHT = "__weight__"
GROUP = "__group__"


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingRows:
    X: Any
    y: Array
    positive: Array
    weight: Array | None
    groups: Array | None

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def group(self) -> Array:
        """Each row's group, numbered from 0. Without groups, each row is its own."""
        if self.groups is None:
            return np.arange(len(self))
        return np.unique(self.groups, return_inverse=True)[1].astype(np.int64)

    def table(self, outputs: dict[str, Any], chosen: Array | slice) -> dict[str, Any]:
        """For `combine`: the `chosen` rows, whose `outputs` these are."""
        roles = {LABEL: self.positive, WEIGHT: self.weight, GROUP: self.groups}
        return outputs | {name: role[chosen] for name, role in roles.items() if role is not None}

    def metadata_of(self, chosen: Array, metadata: dict[str, Any]) -> dict[str, Any]:
        """As in scikit-learn, whatever has one entry for each row follows the rows."""
        part = dict(metadata)
        for name, value in metadata.items():
            if _length(value) == len(self):
                part[name] = take_rows(indexable(value)[0], chosen)
        return part

    def held_out(self, plan: Plan, seed: int) -> Array:
        """Whether each row is kept from the base models, to certify on."""
        if self.groups is not None:
            return self._held_out_by_group(plan, seed)
        rng = seeded(seed, "split", self.positive)
        held = np.zeros(len(self), bool)
        for rows, size in (
            (np.flatnonzero(~self.positive), plan.negatives),
            (np.flatnonzero(self.positive), plan.positives),
        ):
            held[rng.permutation(rows)[: size(len(rows))]] = True
        return held

    def _held_out_by_group(self, plan: Plan, seed: int) -> Array:
        rng = seeded(seed, "split", self.positive, self.group)
        cases = np.array(
            [np.bincount(self.group, side) for side in (~self.positive, self.positive)]
        )
        held = in_held_groups(self.group, cases, plan, rng)
        if len(np.unique(self.positive[~held])) < 2:
            raise RocfuseError(
                "After the split, only one class is left to fit on: the other falls wholly in "
                "the held-out groups. Label more groups, or change holdout=."
            )
        return held


def checked_weights(sample_weight: Any) -> Array | None:
    if sample_weight is None:
        return None
    weight = np.asarray(sample_weight, float)
    if weight.ndim != 1 or not weight.any():
        raise RocfuseError("sample_weight needs one weight for each row, and not all of them zero.")
    return weight


def checked_groups(groups: Any, rows: int) -> Array | None:
    """Numbers or words, which tell groups apart as `combine` does."""
    if groups is None:
        return None
    values = np.asarray(groups)
    if values.shape not in ((rows,), (rows, 1)):
        raise RocfuseError(
            f"groups needs one value for each of the {rows:,} rows, and has shape {values.shape}. "
            "Pass the column itself."
        )
    values = values.ravel()
    words = np.char.strip(values.astype(str))
    missing = np.isin(words, ["", "nan", "None", "<NA>", "NaT"])
    if missing.any():
        raise RocfuseError(
            f"groups has no value at index {missing.argmax()}. Every row needs one; give a row "
            "that stands alone a value of its own."
        )
    return values if values.dtype.kind in "iuf" else words


def _length(value: Any) -> int | None:
    if isinstance(value, list | tuple):
        return len(value)
    shape = getattr(value, "shape", ())
    return int(shape[0]) if shape else None
