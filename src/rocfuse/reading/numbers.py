"""Numbers written as text."""

from __future__ import annotations

import numpy as np
import polars as pl

from rocfuse.common.arrays import Array


def parse_numbers(text: pl.Series, decimal: str) -> Array:
    """NaN where a cell is no number."""
    return np.asarray(text.str.strip_chars().cast(pl.Float64, strict=False).to_numpy())
