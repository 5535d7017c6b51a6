"""Parquet: one file or many, a batch at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import polars as pl

from rocfuse.common.errors import RocfuseError
from rocfuse.common.progress import tracked
from rocfuse.reading.choosing import LOOKED_AT
from rocfuse.reading.frames import polars_batch
from rocfuse.reading.table import Batch, Table, check_width

BATCH_CELLS = 10_000_000


class ParquetTable(Table):
    streams = True

    def __init__(self, paths: Sequence[Path], name: str, *, partitioned: bool = False) -> None:
        """The paths are absolute and taken literally, so Polars cannot take one for a URL."""
        self._name = name
        with self._reading():
            self._scan = pl.scan_parquet(list(paths), glob=False, hive_partitioning=partitioned)
            self.columns = self._scan.collect_schema().names()
            check_width(len(self.columns))
            self._rows: int = self._scan.select(pl.len()).collect().item()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            cause = str(error).partition("\n")[0]
            raise RocfuseError(
                f"Cannot read {self._name} as Parquet ({cause}). It may be truncated, or its files "
                "may differ in their columns. Copy or export it again."
            ) from None

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        wanted = set(names)
        scan = self._scan.select(
            pl.nth([n for n, name in enumerate(self.columns) if name in wanted])
        )
        size = max(10_000, min(1 << 20, BATCH_CELLS // max(len(wanted), 1)))
        starts = range(0, max(self._rows, 1), size)
        for start in tracked(starts, f"Reading {self._name}", len(starts)):
            with self._reading():
                frame = scan.slice(start, size).collect()
            yield polars_batch(frame, partial(self._where, start))

    def head(self, names: Sequence[str]) -> Batch:
        with self._reading():
            return polars_batch(self._scan.head(LOOKED_AT).collect(), partial(self._where, 0))

    def _where(self, start: int, row: int) -> str:
        return f"row {start + row + 1} of {self._name}"
