"""A frame with its verdicts, as the same kind of frame."""

from typing import Any

import narwhals as nw
import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.errors import RocfuseError
from rocfuse.reading.engines import COMPUTED, EngineTable, engine_of, engine_table, queried
from rocfuse.reading.frames import memory_table
from rocfuse.reading.table import Table
from rocfuse.rule.record import Record
from rocfuse.serving.predicting import Predictor

AS_SQL = 5000  # comparisons; past this, planning the SQL takes longer than running Python


def apply(record: Record, frame: Any, column: str | None, ids: str | None) -> Any:
    decision = record.decision
    lazy = engine_table(frame)
    # Without ids to draw from, a lazy frame would toss its coins anew each time it ran.
    chances = decision.randomized and ids is None
    column = column or ("alarm_probability" if chances else "alarm")
    table = lazy or memory_table(frame)
    table.check_unused(column)
    columns = table.find(decision.ranking.encoding.names, "detector column")
    uses = list(dict.fromkeys(columns + ([] if ids is None else table.find([ids], "id column"))))

    def compute(rows: Table) -> Array:
        predictor = Predictor(record, rows, ids=ids)
        batches = predictor.probabilities() if chances else predictor.verdicts()
        return np.concatenate([values for _, values in batches])

    if lazy is None:
        return _eagerly(frame, column, compute(table))
    draws = decision.randomized and not chances
    if not draws and (result := _in_sql(record, lazy, columns, column)) is not None:
        return result
    kind = float if chances else int
    return lazy.with_computed(column, compute, kind, uses, lazy.columns).native()


def _eagerly(native: Any, column: str, values: Array) -> Any:
    if isinstance(native, dict):
        return native | {column: values}
    frame = nw.from_native(native, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        raise RocfuseError("apply adds a column to a data frame. For an array, use predict.")
    series = nw.new_series(column, values, backend=frame.implementation)
    return frame.with_columns(series).to_native()


def _in_sql(record: Record, table: EngineTable, columns: list[str], column: str) -> Any:
    """Where the engine speaks SQL, a small rule needs no Python on its workers."""
    from rocfuse.export.dialects import DIALECTS
    from rocfuse.export.sql import TooLargeError, statement

    dialect = DIALECTS.get(engine_of(table.frame))
    ranking = record.decision.ranking
    if dialect is None or ranking.scorer.cost + sum(ranking.encoding.sizes) > AS_SQL:
        return None
    inputs = [table.inner[name] for name in columns]
    schema = table.frame.collect_schema()
    scores = (
        name
        for name, detector in zip(inputs, ranking.encoding, strict=True)
        if len(detector.values) and not detector.is_verdict
    )
    if not all(schema[name].is_numeric() for name in scores):  # SQL cannot read "12%" or "1,5"
        return None
    try:
        lazy = queried(
            table.frame, lambda view: statement(record.decision, dialect, view, COMPUTED, inputs)
        )
    except TooLargeError:
        return None
    return EngineTable(lazy, [*table.columns, column]).native()
