"""New rows become the levels that a frozen encoding knows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from rocfuse.common.arrays import Array
from rocfuse.common.parallel import each
from rocfuse.encoding.detector import Detector
from rocfuse.encoding.encoding import Encoding
from rocfuse.encoding.unseen import Unseen, report
from rocfuse.reading.cells import read_values
from rocfuse.reading.table import Batch, Table


class LevelReader:
    """Encodes batches, and reports unseen values once for the whole table."""

    def __init__(self, table: Table, encoding: Encoding, strict: bool = False) -> None:
        self._table, self._encoding, self._strict = table, encoding, strict
        self.columns = table.find(encoding.names, "detector column")
        self.unseen: Unseen = {name: Counter() for name in encoding.names}

    def batches(self, also: Sequence[str] = ()) -> Iterator[tuple[Batch, list[Array]]]:
        for batch in self._table.batches([*self.columns, *also]):
            levels = self.levels(batch)
            if self._strict:
                report(self.unseen, strict=True)
            yield batch, levels
        report(self.unseen, strict=False)

    def levels(self, batch: Batch) -> list[Array]:
        def encode(pair: tuple[Detector, str]) -> Array:
            detector, column = pair[0], read_values(batch, pair[1])
            self.unseen[detector.name].update(detector.strangers(column, batch.repeats))
            return detector.encode(column)

        return each(encode, zip(self._encoding, self.columns, strict=True), batch.rows)
