"""Parquet: one file or many, a batch at a time."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import polars as pl

from rocfuse.common.errors import RocfuseError
from rocfuse.common.jobs import tracked
from rocfuse.reading.frames import polars_batch
from rocfuse.reading.table import LOOKED_AT, Batch, Table, check_width

BATCH_CELLS = 10_000_000


class ParquetTable(Table):
    streams = True

    def __init__(self, paths: Sequence[Path], name: str, *, partitioned: bool = False) -> None:
        """The paths are absolute and taken literally, so Polars cannot take one for a URL."""
        self._name = name
        with self._reading():
            self._scan = _scan(paths, partitioned)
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
                f"Cannot read {self._name} as Parquet ({cause}). It may be truncated or packed, "
                "hold a type that Polars lacks, or have files that differ in their columns. Copy "
                "it again, or export it with plain numbers and text."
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


def _scan(paths: Sequence[Path], partitioned: bool) -> pl.LazyFrame:
    scan = partial(pl.scan_parquet, glob=False, hive_partitioning=partitioned)
    if partitioned:
        scan = partial(scan, hive_schema=_partition_types(paths))
    schemas = [pl.scan_parquet(path, glob=False).collect_schema() for path in paths]
    if all(s == schemas[0] for s in schemas) or any(s.keys() != schemas[0].keys() for s in schemas):
        return scan(list(paths))
    # pandas writes a column of whole numbers as floats in just those files where it has a gap.
    return pl.concat(map(scan, paths), how="diagonal_relaxed")


def _partition_types(paths: Sequence[Path]) -> pl.Schema:
    """As Polars infers them, but text where it would read site=007 as 7."""
    whole, own = (
        pl.scan_parquet(list(paths), glob=False, hive_partitioning=hive).collect_schema()
        for hive in (True, False)
    )
    keys = {part.partition("=")[0] for part in paths[0].parent.parts if "=" in part}
    folders = {part for path in paths for part in path.parent.parts}
    padded = {found[1] for part in folders if (found := re.match(r"(.*)=0\d+$", part))}
    return pl.Schema(
        {n: pl.String if n in padded - own.keys() else whole[n] for n in whole if n in keys}
    )
