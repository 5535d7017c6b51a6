"""The coin tosses of a randomized rule."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable

import numpy as np

from rocfuse.common.arrays import Array


def draws_by_id(ids: Iterable[str], seed: int) -> Array:
    """A uniform number for each case that is the same in any order or batch."""
    digests = b"".join(hashlib.sha256(f"{seed}:{case}".encode()).digest()[:8] for case in ids)
    return np.asarray((np.frombuffer(digests, ">u8") >> 11) / 2**53)
