"""A Polars column of Booleans, left packed eight to a byte.

Converting whole columns to NumPy takes longer than all the rest of counting. The Arrow C interface
gives the bits without a copy.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from rocfuse.encoding.keys import Bits

WORTH_IT = 50_000  # rows


def packed_bits(values: Any) -> Bits | None:
    polars = sys.modules.get("polars")
    if polars is None or not isinstance(values, polars.Series) or len(values) < WORTH_IT:
        return None
    if values.dtype != polars.Boolean or values.has_nulls():
        return None
    import nanoarrow

    (array,) = nanoarrow.c_array_stream(values.rechunk())
    return Bits(np.frombuffer(array.view().buffer(1), np.uint8), array.offset, array.length, array)
