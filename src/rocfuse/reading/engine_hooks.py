"""The few things that Narwhals cannot ask of a lazy frame: a sample, a function, and SQL."""

from __future__ import annotations

import uuid
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import narwhals as nw

from rocfuse.common.arrays import Array
from rocfuse.common.errors import RocfuseError, RocfuseWarning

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
        return _wrapped(frame.to_native().toDF(*names))
    changed = {
        old: new for old, new in zip(frame.collect_schema(), names, strict=True) if old != new
    }
    return frame.rename(changed) if changed else frame


def sample(frame: Lazy, share: float, seed: int) -> Lazy:
    """Each row is kept with this probability, whatever it holds."""
    engine, native = engine_of(frame), frame.to_native()
    if engine == "spark":
        return _wrapped(native.sample(fraction=share, seed=seed))
    if engine == "dask":
        return _wrapped(native.sample(frac=share, random_state=seed))
    if engine == "duckdb":
        drawn = f"hash(hash(row_number() OVER ()) // 2 + {seed}) < {share * 2.0**64:.0f}"
        return queried(frame, lambda view: f"SELECT * FROM {view} QUALIFY {drawn}")
    import polars as pl

    row = pl.col("__rocfuse_row__")
    kept = native.with_row_index("__rocfuse_row__").filter(row.hash(seed) / 2.0**64 < share)
    return _wrapped(kept.drop(row))


def queried(frame: Lazy, statement: Callable[[str], str]) -> Lazy:
    """For Spark and DuckDB: `statement` gets the name of a view of the frame."""
    native, view = frame.to_native(), f"rocfuse_{uuid.uuid4().hex}"
    if engine_of(frame) == "duckdb":
        return _wrapped(native.query(view, statement(view)))
    native.createTempView(view)
    return _wrapped(native.sparkSession.sql(statement(view)))


def with_computed(
    frame: Lazy, name: str, compute: Callable[[Any], Array], kind: type, uses: list[str]
) -> Lazy:
    """`kind` is int or float. On a cluster, the workers need rocfuse installed."""

    def values(rows: Any) -> Array:
        # A warning would come once for each batch, on a machine that nobody watches.
        with warnings.catch_warnings(action="ignore", category=RocfuseWarning):
            return compute(rows).astype(kind)

    hook = {"spark": _on_spark, "duckdb": _on_duckdb, "dask": _on_dask, "polars": _on_polars}
    return _wrapped(hook[engine_of(frame)](frame.to_native(), name, values, kind, uses))


def _on_spark(
    native: Any, name: str, values: Callable[[Any], Array], kind: type, uses: list[str]
) -> Any:
    from pyspark.sql import types

    def extended(batches: Iterator[Any]) -> Iterator[Any]:
        import pyarrow as pa

        for batch in batches:
            yield batch.append_column(name, pa.array(values(pa.table(batch.select(uses)))))

    field = types.StructField(name, types.LongType() if kind is int else types.DoubleType())
    return native.mapInArrow(extended, types.StructType([*native.schema.fields, field]))


def _on_duckdb(
    native: Any, name: str, values: Callable[[Any], Array], kind: type, uses: list[str]
) -> Any:
    """`map` goes through pandas, which changes types and confuses NULL with NaN.

    So the table's own columns travel as text that is never NULL, and are cast back.
    """
    import duckdb

    text = {f"p{n}": duckdb.sqltype("VARCHAR") for n in range(len(native.columns))}
    packed = [f"COALESCE('=' || CAST(#{n + 1} AS VARCHAR), '') AS p{n}" for n in range(len(text))]
    inputs = {f"u{n}": used for n, used in enumerate(uses)}
    copies = [f"#{native.columns.index(used) + 1} AS {alias}" for alias, used in inputs.items()]
    mapped = native.project(", ".join(packed + copies)).map(
        lambda rows: rows[list(text)].assign(
            **{name: values(rows[list(inputs)].rename(columns=inputs))}
        ),
        schema=text | {name: duckdb.sqltype("BIGINT" if kind is int else "DOUBLE")},
    )
    unpacked = [
        duckdb.SQLExpression(f"SUBSTR(NULLIF({alias}, ''), 2)").cast(own).alias(column)
        for alias, column, own in zip(text, native.columns, native.types, strict=True)
    ]
    return mapped.project(*unpacked, duckdb.ColumnExpression(name))


def _on_dask(
    native: Any, name: str, values: Callable[[Any], Array], kind: type, uses: list[str]
) -> Any:
    column = native[uses].map_partitions(
        lambda rows: rows.assign(**{name: values(rows)})[name], meta=(name, kind)
    )
    return native.assign(**{name: column})


def _on_polars(
    native: Any, name: str, values: Callable[[Any], Array], kind: type, uses: list[str]
) -> Any:
    import polars as pl

    column = pl.struct(pl.selectors.by_name(uses)).map_batches(
        lambda rows: pl.Series(values(rows.struct.unnest())),
        return_dtype=pl.Int64 if kind is int else pl.Float64,
        is_elementwise=True,
    )
    return native.with_columns(column.alias(name))


def _wrapped(native: Any) -> Lazy:
    frame = nw.from_native(native)
    assert isinstance(frame, nw.LazyFrame)
    return frame
