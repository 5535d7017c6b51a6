"""A Polars column of Booleans, left packed eight to a byte until a block of it is needed.

Converting whole columns to NumPy takes longer than all the rest of counting. The Arrow C interface
gives the bits without a copy, and a block of them unpacks within the processor's cache.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from rocfuse.common.arrays import Array

WORTH_IT = 50_000  # rows


class PackedBits:
    def __init__(self, series: Any) -> None:
        import nanoarrow

        (self._array,) = nanoarrow.c_array_stream(series.rechunk())
        self._bytes = np.frombuffer(self._array.view().buffer(1), np.uint8)

    def __len__(self) -> int:
        return int(self._array.length)

    def __getitem__(self, rows: slice) -> Array:
        first, skipped = divmod(self._array.offset + rows.start, 8)
        count = skipped + rows.stop - rows.start
        return np.unpackbits(
            self._bytes[first : first + (count + 7) // 8], count=count, bitorder="little"
        )[skipped:]


def packed_bits(values: Any) -> PackedBits | None:
    polars = sys.modules.get("polars")
    if polars is None or not isinstance(values, polars.Series) or len(values) < WORTH_IT:
        return None
    return PackedBits(values) if values.dtype == polars.Boolean and not values.has_nulls() else None
