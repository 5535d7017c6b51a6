"""Array types and helpers."""

import hashlib
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def run_starts(ordered: Array) -> Array:
    """Where each run of equal values begins."""
    fresh = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=fresh[1:])
    return np.flatnonzero(fresh)


def running_total(values: Array) -> Array:
    """A cumulative sum that starts from zero."""
    total = np.zeros(len(values) + 1, np.float64 if values.dtype.kind == "f" else np.int64)
    np.cumsum(values, out=total[1:])
    return total


def sum_by(index: Array, values: Array, size: int) -> Array:
    """Sums per index. Unlike `bincount`, integers stay exact."""
    total = np.zeros(size, values.dtype)
    np.add.at(total, index, values)
    return total


def seeded(seed: int, purpose: str, *data: Array) -> np.random.Generator:
    """A generator that depends on the seed and on the data.

    Most users keep the default seed. If it alone set a draw, they would all share its luck, and
    a guarantee that averages over the draw could fail for all of them at once.
    """
    digest = hashlib.sha256(f"{seed}:{purpose}".encode())
    for array in data:
        digest.update(np.ascontiguousarray(array).data.cast("B") if array.size else b"")
    return np.random.default_rng(int.from_bytes(digest.digest()))
