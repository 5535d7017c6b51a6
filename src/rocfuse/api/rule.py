"""The rule that users ship."""

from __future__ import annotations

from typing import Any

import numpy as np

from rocfuse.api.certifying import certified_on
from rocfuse.api.predicting import Predictor
from rocfuse.certificate.certificate import Certificate
from rocfuse.common.arrays import Array
from rocfuse.common.documents import save_document
from rocfuse.common.files import PathLike
from rocfuse.encoding.encoding import Encoding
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

    def certify(
        self, rows: Any, confidence: float = 0.95, *, label: Any = None, group: Any = None
    ) -> Rule:
        """The same rule, with rates and bounds from labelled rows that did not shape it."""
        return Rule(certified_on(self._record, rows, confidence, label=label, group=group))

    def save(self, path: PathLike) -> None:
        """Write strict JSON, which `rocfuse.load` opens. A failed write leaves the old file."""
        save_document(path, "rule", self._record.to_json())

    def __str__(self) -> str:
        return str(self._record)

    __repr__ = __str__
