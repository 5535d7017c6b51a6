"""Whatever the user passed as rows becomes a `Table`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rocfuse.counts.labelling import Labelling
from rocfuse.reading.frames import WithArrays, memory_table
from rocfuse.reading.labels import positive_text
from rocfuse.reading.table import Table


def as_table(source: Any) -> Table:
    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike):
        import polars as pl

        return memory_table(pl.read_csv(str(source), infer_schema=False, glob=False))
    return memory_table(source)


def rows_for(source: Any, names: Sequence[str]) -> Table:
    """Rows to score. For a single detector, its values alone will do."""
    if len(names) == 1 and not isinstance(source, str | os.PathLike | Mapping | Table):
        records = isinstance(source, list | tuple) and source and isinstance(source[0], Mapping)
        framed = hasattr(source, "columns") or getattr(getattr(source, "dtype", 0), "names", None)
        if not records and not framed:
            return memory_table({names[0]: source})
    return as_table(source)


def labelled(
    source: Any,
    labelling: Labelling,
    positive: object = None,
    detectors: Sequence[str] = (),
    **roles: Any,
) -> tuple[Table, Labelling]:
    """Fill the labelling's roles, each given as a column's name or as an array.

    New rows need not carry the weights, counts or times that the first ones had.
    """
    table, arrays = rows_for(source, detectors), {}
    names = {
        role: name
        for role, name in labelling.roles().items()
        if not _was_array(name)
        and role != "time"
        and (role in ("label", "group") or table.has(name))
    }
    for role, given in roles.items():
        if isinstance(given, str | int | np.integer):
            names[role] = str(given)
        elif given is not None:
            names[role] = f"<{role}>"
            arrays[names[role]] = given
    filled = Labelling(**names, positive=labelling.positive)
    if positive is not None:
        filled = replace(filled, positive=positive_text(positive))
    return (WithArrays(table, arrays) if arrays else table), filled


def _was_array(name: str) -> bool:
    return name in ("<label>", "<weight>", "<count>", "<group>", "<time>")
