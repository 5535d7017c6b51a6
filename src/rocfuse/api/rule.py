"""The rule that users ship."""

from __future__ import annotations

from typing import Any

import numpy as np

from rocfuse.api.certifying import certified_on
from rocfuse.api.checking import check
from rocfuse.api.predicting import Predictor
from rocfuse.certificate.certificate import Certificate
from rocfuse.common.arrays import Array
from rocfuse.common.documents import save_document
from rocfuse.common.errors import RocfuseError
from rocfuse.common.files import PathLike
from rocfuse.encoding.encoding import Encoding
from rocfuse.ingest.new_rows import LevelReader
from rocfuse.monitoring.checking import Check
from rocfuse.reading.cells import as_text
from rocfuse.reading.sources import rows_for
from rocfuse.rule.explanation import Explanation, explain
from rocfuse.rule.record import Record


class Rule:
    """Turns detector outputs into alarms. Immutable plain data; `print` it to read it."""

    __slots__ = ("_record",)

    def __init__(self, record: Record) -> None:
        self._record = record

    @property
    def text(self) -> str:
        """The exact logic; where that is too long to read, a ranked table of patterns."""
        return self._record.text

    @property
    def fpr(self) -> float:
        """The false-alarm rate on the rows that set the threshold; see `measured_on`."""
        return self._record.fpr

    @property
    def tpr(self) -> float:
        """The detection rate on the same rows."""
        return self._record.tpr

    @property
    def measured_on(self) -> str:
        """Where `fpr` and `tpr` come from: "held-out", "fitting", "new" rows, or "known"."""
        return self._record.measured_on

    @property
    def certificate(self) -> Certificate | None:
        return self._record.certificate

    @property
    def randomized(self) -> bool:
        return self._record.decision.randomized

    @property
    def detectors(self) -> list[str]:
        """The columns that the rule needs."""
        return list(self.encoding.names)

    @property
    def encoding(self) -> Encoding:
        """The frozen levels, for `count(..., encoding=)`."""
        return self._record.decision.ranking.encoding

    def alarm_probability(self, rows: Any, *, strict: bool = False) -> Array:
        """Each row's chance of an alarm: 0 or 1, unless the rule is randomized."""
        batches = Predictor(self._record, rows, strict=strict).probabilities()
        return np.concatenate([probability for _, probability in batches])

    def predict(
        self, rows: Any, seed: int | None = None, id: Any = None, strict: bool = False
    ) -> Array:
        """1 for an alarm and 0 for none. Columns are matched by name.

        Args:
            seed: Makes a randomized rule's draws repeatable. By default each call draws afresh,
                so that calls with one row each keep the right rate.
            id: A column of case ids, or an array. A case then gets the same verdict in any
                order or batch.
            strict: Refuse a value that fitting never saw, rather than warn.
        """
        batches = Predictor(self._record, rows, seed, id, strict).verdicts()
        return np.concatenate([alarm for _, alarm in batches])

    def apply(self, frame: Any, *, column: str | None = None, id: str | None = None) -> Any:
        """The frame plus an `alarm` column. A lazy frame stays lazy, and its engine does the work.

        A randomized rule adds `alarm_probability` instead, unless `id` names a column to draw from.
        """
        from rocfuse.api.applying import apply

        return apply(self._record, frame, column, id)

    def certify(
        self, rows: Any, confidence: float = 0.95, *, label: Any = None, group: Any = None
    ) -> Rule:
        """The same rule, with rates and bounds from labelled rows that did not shape it."""
        return Rule(certified_on(self._record, rows, confidence, label=label, group=group))

    def check(
        self,
        rows: Any,
        confidence: float = 0.95,
        *,
        max_fpr: float | None = None,
        label: Any = None,
        positive: object = None,
        count: Any = None,
        group: Any = None,
    ) -> Check:
        """Whether the budget still holds on new rows, and what has shifted in them.

        Rows without labels give the shifts alone. The budget and the columns' roles are the
        rule's own, unless given here.
        """
        roles = {"label": label, "positive": positive, "count": count, "group": group}
        return check(self._record, rows, max_fpr, confidence, **roles)

    def explain(self, row: Any) -> Explanation:
        """Which detectors pushed one row towards an alarm: pass a dict, or a table of one row."""
        reader = LevelReader(rows_for(row, self.detectors), self.encoding)
        (batch, levels), *more = reader.batches()
        if batch.rows != 1 or more:
            raise RocfuseError("explain takes a single row. Pass a dict, or a table of one row.")
        values = [as_text(batch.cells(column))[0] or "missing" for column in reader.columns]
        return explain(self._record, np.concatenate(levels), values)

    def to_sql(self, dialect: str, table: str = "cases", column: str | None = None) -> str:
        """A SELECT of the table's columns plus `alarm`, or `alarm_probability` if randomized.

        The dialect is "duckdb", "sqlite", "postgres", "spark", "mysql", "bigquery" or "snowflake".
        """
        from rocfuse.export.sql import to_sql

        return to_sql(self._record, dialect, table, column)

    def to_python(self) -> str:
        """The text of one Python file, with `predict(row)`, that needs no other package."""
        from rocfuse.export.python import to_python

        return to_python(self._record.decision)

    def save(self, path: PathLike) -> None:
        """Write strict JSON, which `rocfuse.load` opens. A failed write leaves the old file."""
        save_document(path, "rule", self._record.to_json())

    def __str__(self) -> str:
        return str(self._record)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from rocfuse.notebook import shown

        return shown(str(self))
