"""The few things that Narwhals cannot ask of a lazy frame: a sample, and SQL."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from typing import Any

import narwhals as nw

from rocfuse.common.errors import RocfuseError

Lazy = nw.LazyFrame[Any]


def is_spark(frame: Lazy) -> bool:
    return frame.implementation.is_pyspark() or frame.implementation.is_pyspark_connect()


def engine_of(frame: Lazy) -> str:
    kind = frame.implementation
    if is_spark(frame):
        return "spark"
    if kind.is_polars() or kind.is_duckdb() or kind.is_dask():
        return str(kind.name).lower()
    raise RocfuseError(
        f"rocfuse can count a {kind.name} frame, but not sample or score it. Use Spark, DuckDB, "
        "Polars or Dask, or save it as Parquet."
    )


def renamed(frame: Lazy, names: list[str]) -> Lazy:
    if is_spark(frame):
        return wrapped(frame.to_native().toDF(*names))
    changed = {
        old: new for old, new in zip(frame.collect_schema(), names, strict=True) if old != new
    }
    return frame.rename(changed) if changed else frame


def sample(frame: Lazy, share: float, seed: int) -> Lazy:
    """Each row is kept with this probability, whatever it holds."""
    engine, native = engine_of(frame), frame.to_native()
    if engine == "spark":
        return wrapped(native.sample(fraction=share, seed=seed))
    if engine == "dask":
        return wrapped(native.sample(frac=share, random_state=seed))
    if engine == "duckdb":
        drawn = f"hash(hash(row_number() OVER ()) // 2 + {seed}) < {share * 2.0**64:.0f}"
        return queried(frame, lambda view: f"SELECT * FROM {view} QUALIFY {drawn}")
    import polars as pl

    row = pl.col("__rocfuse_row__")
    kept = native.with_row_index("__rocfuse_row__").filter(row.hash(seed) / 2.0**64 < share)
    return wrapped(kept.drop(row))


def queried(frame: Lazy, statement: Callable[[str], str]) -> Lazy:
    """For Spark and DuckDB: `statement` gets the name of a view of the frame."""
    native, view = frame.to_native(), f"rocfuse_{uuid.uuid4().hex}"
    if engine_of(frame) == "duckdb":
        return wrapped(native.query(view, statement(view)))
    native.createTempView(view)
    return wrapped(native.sparkSession.sql(statement(view)))


def wrapped(native: Any) -> Lazy:
    frame = nw.from_native(native)
    assert isinstance(frame, nw.LazyFrame)
    return frame
