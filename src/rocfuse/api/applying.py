"""A frame with its verdicts, as the same kind of frame."""

from __future__ import annotations

from typing import Any

import narwhals as nw
import numpy as np

from rocfuse.api.predicting import Predictor
from rocfuse.common.arrays import Array
from rocfuse.common.errors import RocfuseError
from rocfuse.reading import engine_hooks
from rocfuse.reading.engine_hooks import COMPUTED
from rocfuse.reading.engines import EngineTable, engine_table
from rocfuse.reading.frames import memory_table
from rocfuse.reading.table import Table
from rocfuse.rule.record import Record

AS_SQL = 5000  # comparisons; past this, planning the SQL takes longer than running Python


def apply(record: Record, frame: Any, column: str | None, ids: str | None) -> Any:
    decision, lazy = record.decision, engine_table(frame)
    chances = (
        decision.randomized and ids is None
    )  # a lazy frame would toss its coins anew each time
    column = column or ("alarm_probability" if chances else "alarm")
    table = lazy or memory_table(frame)
    table.check_unused(column)
    columns = table.find(decision.ranking.encoding.names, "detector column")
    uses = list(dict.fromkeys(columns + ([] if ids is None else table.find([ids], "id column"))))

    def compute(rows: Table) -> Array:
        predictor = Predictor(record, rows, ids=ids)
        return np.concatenate(
            [v for _, v in (predictor.probabilities() if chances else predictor.verdicts())]
        )

    if lazy is None:
        return _eagerly(frame, column, compute(table))
    if (
        chances == decision.randomized
        and (result := _in_sql(record, lazy, columns, column)) is not None
    ):
        return result
    return lazy.with_computed(
        column, compute, float if chances else int, uses, lazy.columns
    ).native()


def _eagerly(native: Any, column: str, values: Array) -> Any:
    if isinstance(native, dict):
        return native | {column: values}
    frame = nw.from_native(native, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        raise RocfuseError("apply adds a column to a data frame. For an array, use predict.")
    return frame.with_columns(
        nw.new_series(column, values, backend=frame.implementation)
    ).to_native()


def _in_sql(record: Record, table: EngineTable, columns: list[str], column: str) -> Any:
    """Where the engine speaks SQL, a small rule needs no Python on its workers."""
    from rocfuse.export.dialects import DIALECTS
    from rocfuse.export.sql import TooLargeError, statement

    dialect, ranking = DIALECTS.get(engine_hooks.engine_of(table.frame)), record.decision.ranking
    if dialect is None or ranking.scorer.cost + sum(ranking.encoding.sizes) > AS_SQL:
        return None
    inputs, schema = [table.inner[name] for name in columns], table.frame.collect_schema()
    scores = (
        n
        for n, d in zip(inputs, ranking.encoding, strict=True)
        if len(d.values) and not d.is_verdict
    )
    if not all(schema[name].is_numeric() for name in scores):  # SQL cannot read "12%" or "1,5"
        return None
    try:
        lazy = engine_hooks.queried(
            table.frame, lambda view: statement(record.decision, dialect, view, COMPUTED, inputs)
        )
    except TooLargeError:
        return None
    return EngineTable(lazy, [*table.columns, column]).native()
