"""The few things that Narwhals cannot ask of a lazy frame: a rename, a sample, and SQL."""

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


def column_names(frame: Lazy) -> list[Any]:
    """With any repeats, which a schema would hide."""
    if is_spark(frame) or frame.implementation.is_duckdb():
        return list(frame.to_native().columns)
    return frame.collect_schema().names()


def renamed(frame: Lazy, names: list[Any]) -> Lazy:
    """By position, so that no engine has to make sense of the old names."""
    native = frame.to_native()
    if is_spark(frame):
        return wrapped(native.toDF(*names))
    if frame.implementation.is_duckdb():
        import duckdb

        columns = (duckdb.SQLExpression(f"#{n}").alias(name) for n, name in enumerate(names, 1))
        return wrapped(native.project(*columns))
    return frame.rename(dict(zip(column_names(frame), names, strict=True)))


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
